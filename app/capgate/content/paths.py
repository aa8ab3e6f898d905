"""The one spelling of a path, whether a caller typed it or an archive holds it."""

import re
import unicodedata
from collections.abc import Collection

from capgate.infra.errors import InvalidInput
from capgate.infra.text import shorten

MOST_PATH_BYTES = 1024
LONGEST_NAME = 255

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def normalise(text: str) -> str:
    """Unicode NFC, with forward slashes and none at either end. The root is ""."""
    if len(text) > 4 * MOST_PATH_BYTES:  # before NFC, which is slow on long runs of accents
        raise ValueError(f"must be at most {MOST_PATH_BYTES} bytes long")
    if _UNPRINTABLE.search(text):
        raise ValueError("must not hold control characters")
    names = [name for name in unicodedata.normalize("NFC", text).replace("\\", "/").split("/") if name not in ("", ".")]
    if ".." in names:
        raise ValueError("must not hold '..'")
    if any(len(name) > LONGEST_NAME for name in names):
        raise ValueError(f"must not hold a name of more than {LONGEST_NAME} characters")
    path = "/".join(names)
    if len(path.encode()) > MOST_PATH_BYTES:
        raise ValueError(f"must be at most {MOST_PATH_BYTES} bytes long")
    return path


def require_tree(paths: Collection[str]) -> None:
    """Refuse a set of files in which one is also the folder of another."""
    folders: set[str] = set()
    for path in paths:
        folder = path
        while (folder := folder.rpartition("/")[0]) and folder not in folders:
            if folder in paths:
                raise InvalidInput(
                    f"'{shorten(folder)}' cannot be both a file and the folder of '{shorten(path)}'.",
                    hint="Rename one of the two.",
                )
            folders.add(folder)
