"""Sample text, for the models that answer in words."""

import json
import re
from collections.abc import Sequence

from capgate.runtime.artifacts import data_uri

_SOURCE = re.compile(r'<source-(\w+) number="(\d+)">\n.*?\n\n(.*?)\n</source-\1>', re.DOTALL)
_SENTENCE = re.compile(r"\w[\w,'’-]*(?: [\w,'’-]+){4,40}")

TRANSCRIPT = "[Sample] This is a sample from the capgate sandbox, not a transcript of the recording."


def description(sources: Sequence[str]) -> str:
    """`sources` are data URIs."""
    types = ", ".join(data_uri.split(source)[0] for source in sources)
    return f"[Sample] This is a sample from the capgate sandbox: no model has looked at what you sent ({types})."


def answer(prompt: str) -> str:
    """It quotes a sentence of each source, so that there are true citations to check."""
    found = ((int(number), _SENTENCE.search(text)) for _, number, text in _SOURCE.findall(prompt))
    quotes = [(number, sentence[0]) for number, sentence in found if sentence]
    citations = [{"index": at, "source": number, "quote": quote} for at, (number, quote) in enumerate(quotes, start=1)]
    lines = "".join(f"\n- {each['quote']} [{each['index']}]" for each in citations)
    markdown = f"**Sample** from the capgate sandbox, not an answer. It only repeats a line of each source.\n{lines}"
    return json.dumps({"markdown": markdown, "citations": citations})
