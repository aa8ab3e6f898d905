def wide_encoding(content: bytes) -> str | None:
    return None


def decode(content: bytes, content_type: str | None) -> str:
    return content.decode("utf-8-sig", "replace")
