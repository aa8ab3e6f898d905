import io
from itertools import chain
from typing import TYPE_CHECKING

from capgate.content.pdf_check import opened
from capgate.content.reading.addresses import web_links
from capgate.content.reading.page import Page
from capgate.infra.errors import UnsupportedType

if TYPE_CHECKING:
    from pypdf import PageObject

_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"})


def parse_pdf(url: str, content: bytes) -> Page:
    with opened(
        io.BytesIO(content),
        encrypted=UnsupportedType("The PDF is encrypted with a password.", hint="Find a copy that has no password."),
        damaged=UnsupportedType("The PDF is damaged or cut short.", hint="Find a whole copy of it."),
    ) as reader:
        texts = [page.extract_text().translate(_LIGATURES) for page in reader.pages]
        links = web_links(url, chain.from_iterable(_links(page) for page in reader.pages))
        title = reader.metadata and reader.metadata.title
    pages = ["\n".join(line.rstrip() for line in text.strip().splitlines()) for text in texts if text.strip()]
    if not pages:
        raise UnsupportedType(
            "The PDF has no text: it is blank, or its pages are scanned pictures.",
            hint="Find a copy with a text layer. Text in pictures is not recognised.",
        )
    return Page(url, " ".join(title.split()) if isinstance(title, str) else "", "\n\n".join(pages), links)


def _links(page: "PageObject") -> list[str]:
    try:
        actions = [note.get_object()["/A"] for note in page.annotations or () if "/A" in note.get_object()]
        return [str(action["/URI"]) for action in actions if "/URI" in action]
    except (KeyError, TypeError, AttributeError):  # a broken annotation is no reason to lose the text
        return []
