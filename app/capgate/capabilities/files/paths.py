"""Paths as inputs. Once validated, they are in the one spelling that is stored and compared."""

from typing import Annotated

from pydantic import AfterValidator

from capgate.content.paths import normalise

__all__ = ["FilePath", "FolderPath", "normalise"]


def _not_the_root(path: str) -> str:
    if not path:
        raise ValueError("must name a file, such as 'index.html' or 'notes/plan.md'")
    return path


FolderPath = Annotated[str, AfterValidator(normalise)]
FilePath = Annotated[FolderPath, AfterValidator(_not_the_root)]
