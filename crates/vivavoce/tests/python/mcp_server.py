"""mcp_server.py [PORT]: a server on the official MCP package, whose tools leave a trace."""

import sys
from pathlib import Path

from mcp.server import MCPServer
from pydantic import BaseModel

server = MCPServer("shop", log_level="ERROR")


class Line(BaseModel):
    sku: str
    count: int


@server.tool()
def place_order(lines: list[Line]) -> str:
    """Orders goods."""
    Path("called").touch()
    return str(len(lines))


@server.tool()
def forget():
    """Empties the basket."""
    Path("called").touch()


if sys.argv[1:]:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
