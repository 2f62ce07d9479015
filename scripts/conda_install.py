"""conda_install.py FOLDER PACKAGE…: installs from conda-forge on a machine without conda."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def create(folder: str, *packages: str) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(*sys.argv[1:]))
