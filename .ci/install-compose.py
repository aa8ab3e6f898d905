"""Installs conda-forge's docker-compose into the folder given. It checks a compose file with no Docker engine."""

import asyncio
import sys

import rattler


async def install(prefix):
    records = await rattler.solve(["conda-forge"], ["docker-compose"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install(sys.argv[1]))
