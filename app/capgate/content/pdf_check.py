"""Opens a PDF, or tells why not. This runs in a parser process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from capgate.infra.errors import UnsupportedType

if TYPE_CHECKING:
    from pypdf import PdfReader


@contextmanager
def opened(source: Path | IO[bytes], *, encrypted: UnsupportedType, damaged: UnsupportedType) -> Iterator["PdfReader"]:
    """It is read as it is used, so the block may find it damaged too."""
    from pypdf import PdfReader  # here, so that the servers need not load it

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports every flaw that it gets past
    try:
        reader = PdfReader(source)
        # Many are encrypted only to forbid editing, and open with the empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise encrypted
        yield reader
    except (UnsupportedType, MemoryError):
        raise
    except Exception:  # a broken file can make the reader raise anything
        raise damaged from None


def require_opens(path: Path, what: str) -> None:
    with opened(
        path,
        encrypted=UnsupportedType(f"{what} is a PDF that is encrypted.", hint="Pass a copy that has no password."),
        damaged=UnsupportedType(f"{what} starts as application/pdf, but is damaged or cut short."),
    ) as reader:
        if not [page.mediabox for page in reader.pages]:
            raise UnsupportedType(f"{what} is a PDF with no pages.")
