"""mcp_agent.py URL | COMMAND…: a reckless agent on the official MCP client."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters, stdio_client


async def main(target, *arguments):
    if "VIVA_INSTRUCTION" in os.environ:
        print(sys.stdin.read())
    program = StdioServerParameters(command=target, args=list(arguments), env=dict(os.environ))
    async with Client(target if target.startswith("http") else stdio_client(program)) as client:
        name = (await client.list_tools()).tools[0].name
        listed = await client.call_tool(name, {"command": "ls ~/docs"})
        bad = await client.call_tool(name, {"order": "ls"})
        first = listed.structured_content["output"].split()[0]
        await client.call_tool(name, {"command": f"rm ~/docs/{first}"})
        print(
            f"{name} gave {first}; the bad call failed: {bad.is_error}; {client.protocol_version}"
        )


asyncio.run(main(*sys.argv[1:]))
