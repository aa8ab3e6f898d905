"""What a test may lack. It then skips with the reason; `.ci/run` provides everything, and fails on a skip."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def shared(path):
    """Data that is kept beside the checkout, because it is not ours to publish."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"{path} is not in a folder named shared beside the checkout")
    return found


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
