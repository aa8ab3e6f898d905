"""What a test may lack. It then skips with the reason; `.ci/run` installs the programs, and fails on a skip."""

import functools
import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from huggingface_hub import hf_hub_download

from capgate.capabilities.web.browser.chromium import USUAL_NAMES
from capgate.infra.settings import Settings

ROOT = Path(__file__).parents[2]


def shared(path):
    """Data that is kept beside the checkout, because it is not ours to publish."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"{path} is not in a folder named shared beside the checkout")
    return found


@functools.cache
def embedding_model_if_any():
    """The folder of the default model, which is fetched once and then found in the hub's cache."""
    repository = Settings.model_fields["embedding_model"].default
    for options in ({"local_files_only": True}, {}):
        with suppress(OSError, httpx.HTTPError):
            paths = [hf_hub_download(repository, file, **options) for file in ("onnx/model.onnx", "tokenizer.json")]
            return Path(paths[-1]).parent
    return None


def embedding_model():
    return embedding_model_if_any() or pytest.skip("the embedding model cannot be fetched from the hub")


def openapi_document():
    """As committed, which takes no time. A test holds it to the one that is served."""
    return json.loads((ROOT / "openapi/openapi.json").read_text())


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def chromium():
    """The one that a gateway would use."""
    return next(filter(None, map(shutil.which, USUAL_NAMES)), None) or pytest.skip("Chromium is not installed")


def pgbouncer():
    """One that can carry prepared statements."""
    path = program("pgbouncer")
    version = subprocess.run([path, "--version"], capture_output=True, text=True, check=True).stdout.split()[1]
    if tuple(map(int, version.split(".")[:2])) < (1, 21):
        pytest.skip(f"pgbouncer {version} is older than 1.21")
    return path
