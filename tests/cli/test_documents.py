import json

from hypothesis import given
from hypothesis import strategies as st

from capgate.cli.client.documents import of_json

AWKWARD = st.text('\\"_:{}[],n \n', max_size=6)


@given(st.dictionaries(AWKWARD, AWKWARD, max_size=5))
def test_each_key_of_a_json_object_has_its_line_whatever_is_escaped(value):
    document = of_json(json.dumps(value, indent=1), "a.json")
    assert document.value == value
    assert document.lines == {(key,): line for line, key in enumerate(value, start=2)}
