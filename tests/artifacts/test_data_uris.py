import base64
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.runtime.artifacts.data_uri import decode, encode


@given(st.binary(max_size=200))
def test_every_usual_spelling_gives_the_same_bytes(content):
    plain = base64.b64encode(content).decode()
    for uri in (
        encode("image/png", content),
        f"data:image/png;base64,{plain.rstrip('=')}",
        f"data:image/png;base64,{quote(plain, safe='')}",
        f"data:image/png;base64,{base64.urlsafe_b64encode(content).decode()}",
        "DATA:Image/PNG; name=a.png; BASE64," + base64.encodebytes(content).decode().replace("\n", "\r\n"),
        f"data:image/png,{quote(content)}",
    ):
        assert decode(uri) == ("image/png", content)


def test_with_no_type_it_is_text():
    assert decode("data:,a,b%20图") == ("text/plain", "a,b 图".encode())


@pytest.mark.parametrize("uri", ["data:image/png;base64", "data:;base64,A", "data:;base64,AA…", "data:;base64,AA==AA"])
def test_a_broken_one_is_refused_and_not_half_read(uri):
    with pytest.raises(ValueError, match="data URI"):
        decode(uri)
