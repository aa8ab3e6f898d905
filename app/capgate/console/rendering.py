"""The templates, which escape everything, and the filters that word numbers and times."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import jinja2
from pydantic_core import to_jsonable_python
from yarl import URL

from capgate.infra import clock
from capgate.infra.text import byte_size, shorten

ASSET_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60))


class Templates:
    def __init__(self) -> None:
        self.assets = {file.name: file.read_bytes() for file in (files("capgate.console") / "assets").iterdir()}
        self._environment = jinja2.Environment(
            loader=jinja2.PackageLoader("capgate.console"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.filters |= {
            "number": number,
            "size": byte_size,
            "ago": ago,
            "utc": utc,
            "host": lambda url: URL(url).host,
            "pretty": pretty,
            "shorten": shorten,
        }
        # In assets' addresses, so that a browser can keep them until they change.
        edition = hashlib.sha256(b"".join(content for _, content in sorted(self.assets.items()))).hexdigest()[:12]
        self._environment.globals |= {"edition": edition, "form_key": lambda: secrets.token_hex(16)}

    def render(self, name: str, values: Mapping[str, Any]) -> str:
        return self._environment.get_template(name).render(values)


def number(count: float) -> str:
    return f"{count:,}"


def ago(moment: datetime) -> str:
    seconds = clock.seconds_until(moment)
    for unit, length in _SPANS:
        if abs(seconds) >= length:
            count = round(abs(seconds) / length)
            words = f"{count} {unit}{'s' * (count > 1)}"
            return f"in {words}" if seconds > 0 else f"{words} ago"
    return "in under a minute" if seconds > 1 else "just now"


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def pretty(value: Any, most: int = 20_000) -> str:
    return shorten(json.dumps(to_jsonable_python(value), indent=2, ensure_ascii=False), most)
