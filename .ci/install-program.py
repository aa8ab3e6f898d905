"""Installs a package of conda-forge into a folder: install-program.py PACKAGE FOLDER."""

import asyncio
import os
import sys

import rattler


async def install(package, prefix):
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


asyncio.run(install(*sys.argv[1:]))
os._exit(0)  # a thread of rattler's may still be in Python, and would abort an orderly exit
