"""Installs conda-forge packages without conda: conda_install.py PREFIX CACHE PACKAGE..."""

import asyncio
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: str, cache: str, *packages: str) -> None:
    records = await solve(
        ["conda-forge"],
        packages,
        gateway=Gateway(cache_dir=Path(cache)),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=Path(cache), show_progress=False)


asyncio.run(main(*sys.argv[1:]))
