"""LiteLLM's proxy, in an environment of its own, on loopback, with one search tool and a master key."""

import json
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from capgate.embedded.child import Child
from capgate.embedded.home import free_port
from tests.support.gateway import clean_environment

VERSION = "1.108.22"
TOOL = "search"
ENVIRONMENT = Path(sys.prefix) / "programs" / f"litellm-{VERSION}"
# Without these it fetches lists from its makers' hosts as it starts.
_STAY_LOCAL = (
    "LITELLM_LOCAL_MODEL_COST_MAP",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS",
    "LITELLM_LOCAL_BLOG_POSTS",
    "LITELLM_LOCAL_POLICY_TEMPLATES",
    "LITELLM_TELEMETRY_DISABLED",
)


class Proxy(NamedTuple):
    url: str
    key: str
    pid: int


@contextmanager
def running(searxng_url: str, folder: Path) -> Iterator[Proxy]:
    port, key, config = free_port(), f"sk-{secrets.token_hex(16)}", folder / "litellm.yaml"
    tool = {"search_tool_name": TOOL, "litellm_params": {"search_provider": "searxng", "api_base": searxng_url}}
    config.write_text(json.dumps({"search_tools": [tool], "general_settings": {"master_key": key}}))
    command = [str(_installed()), f"--config={config}", "--host=127.0.0.1", f"--port={port}"]
    environment = clean_environment() | dict.fromkeys(_STAY_LOCAL, "true")
    child = Child("LiteLLM", command, log=folder / "litellm.log", environment=environment)
    url = f"http://127.0.0.1:{port}"

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health/liveliness", trust_env=False).is_success
        return False

    try:
        child.wait_until(answers)
        yield Proxy(url, key, child.pid)
    finally:
        child.kill()


def _installed() -> Path:
    program, uv = ENVIRONMENT / "bin" / "litellm", [sys.executable, "-m", "uv", "--quiet"]
    if not program.exists():
        subprocess.run([*uv, "venv", "--clear", f"--python={sys.executable}", ENVIRONMENT], check=True)
        install = ["pip", "install", "--compile-bytecode", f"--python={ENVIRONMENT}", f"litellm[proxy]=={VERSION}"]
        subprocess.run([*uv, *install], check=True)
    return program
