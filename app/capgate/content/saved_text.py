"""Text files as editors save them: those of Windows add a byte order mark, and PowerShell writes UTF-16."""

import codecs


def encoding_of(content: bytes) -> str:
    """Either of them drops the mark."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decoded(content: bytes) -> str:
    """Else `ValueError`, which names the line."""
    try:
        return content.decode(encoding_of(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None


def tidied(text: str) -> str:
    """With no mark, and Unix line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
