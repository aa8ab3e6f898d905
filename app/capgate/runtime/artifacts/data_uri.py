"""Data URIs (RFC 2397), as people and vendors really write them."""

import base64
import binascii
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

_URL_SAFE = bytes.maketrans(b"-_", b"+/")


class DataUri(NamedTuple):
    media_type: str
    content: bytes


def is_data_uri(text: str) -> bool:
    return text[:5].lower() == "data:"


def decode(text: str) -> DataUri:
    """Takes base64 that is wrapped in lines, URL-safe, percent-encoded or unpadded."""
    header, comma, payload = text[5:].partition(",")
    if not comma:
        raise ValueError("a data URI needs a comma before its content, as in data:image/png;base64,iVBOR…")
    media_type, *parameters = (part.strip().lower() for part in header.split(";"))
    content = unquote_to_bytes(payload)
    if "base64" in parameters:
        digits = content.translate(_URL_SAFE, b" \t\r\n").rstrip(b"=")
        try:
            content = base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
        except binascii.Error:
            raise ValueError("the data URI's content is not valid base64") from None
    return DataUri(media_type or "text/plain", content)


def encode(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def split(encoded: str) -> tuple[str, str]:
    """The media type and the base64 of what `encode` made."""
    header, _, digits = encoded.partition(",")
    return header.removeprefix("data:").removesuffix(";base64"), digits
