"""JSON and YAML files as people save them."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from capgate.cli.client.documents import of_json
from capgate.cli.client.errors import ClientError
from capgate.cli.client.values import read_object
from capgate.cli.client.yaml_documents import of_yaml
from tests.support.needs import ROOT

YAML = "steps:\n  - id: é狐\n    text: |\n      one\n      \ttwo\n"
VALUE = {"steps": [{"id": "é狐", "text": "one\n\ttwo\n"}]}
BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
LADDER = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(900))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab"\\:{['), inner, max_size=3),
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(name, content):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_object(f"@{name}", "--input")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_gives_the_same_value_however_it_was_saved_or_named(read, encoding, newline):
    tabbed = json.dumps(VALUE, indent="\t", ensure_ascii=False)
    for name, text in {
        "a.yaml": YAML,
        "a.YML": f"---\n{YAML}---\n",
        "a.txt": YAML,
        "a.json": tabbed,
        "a": tabbed,
    }.items():
        assert read(name, text.replace("\n", newline).encode(encoding)).value == VALUE


@pytest.mark.parametrize("text", ["16:9", "no", "on", "2030-01-01", "12:30:00", "007", "0x1F", "1_000", "+49", ".inf"])
def test_what_only_looks_like_another_type_stays_text(read, text):
    assert read("a.yaml", f"{text}: {text}").value == {text: text}


def test_numbers_truths_and_nulls_are_those_of_json(read):
    value = read("a.yaml", "a: [1, -2.5, 1e3, true, False, null, ~, '1', !!str 2]\n3:").value
    assert value == {"a": [1, -2.5, 1000.0, True, False, None, None, "1", "2"], "3": None}


def test_an_alias_is_a_copy_and_a_merge_yields_to_own_keys(read):
    value = read("a.yaml", "a: &a {x: [1], y: 2}\nb: {y: 3, <<: *a}").value
    assert value["b"] == {"x": [1], "y": 3}
    assert value["b"]["x"] is not value["a"]["x"]


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("a.yaml", "a:\n\tb: 1", "line 2: it is indented with a tab"),
        ("a.yaml", "a:\n\xa0\xa0b: 1", "line 2: it is indented with no-break spaces"),
        ("a.yaml", "a: 1\nb: 2\n'a': 3", "line 3: 'a' is given twice, first on line 1"),
        ("a.yaml", "a: 1\ncheck: !problems", "line 2: ! starts a YAML tag"),
        ("a.yaml", "a: 1\nb: Note: this", "line 2: it is not valid YAML"),
        ("a.yaml", "a: 1\nb: {c: ${{ inputs.c }}}", "put quotes round '${{"),
        ("a.yaml", "a: 1\nb: {{ inputs.c }}", "line 2: a key must be text"),
        ("a.yaml", 'a: "open\nb: 2\n', "from line 1"),
        ("a.yaml", "a: 1\n---\na: 2", "line 3: a second document"),
        ("a.yaml", "a: &a [*a]", "line 1: no &a has ended"),
        ("a.yaml", "a: 1\n<<: 2", "line 2: << takes a mapping"),
        ("a.yaml", "a: 1\nb: \x1a", "line 2: YAML cannot hold the character U+001A"),
        ("a.yaml", "a: 1\nb: 1e999", "line 2: 1e999 is not a finite number"),
        ("a.yaml", "a: 1\nb: é".encode("cp1252"), "line 2"),
        ("a.yaml", "a:\n  b:\xa01\n  c: 2", "line 2: it has a no-break space"),
        ("a.yaml", "\n```yaml\na: 1\n```", "line 2: it starts with a Markdown fence"),
        ("a.yaml", "- id: a", "a.yaml must hold an object"),
        ("a.json", "\n", "a.json is empty"),
        ("a.yaml", "# nothing yet\n", "a.yaml is empty"),
        pytest.param("a.yaml", BOMB, "line 7: aliases repeat more than", id="bomb"),
        pytest.param("a.yaml", LADDER, "line 200: it is nested too deeply", id="ladder"),
        pytest.param("a.yaml", "a: " + "[" * 100_000, "a.yaml, line 1: ", id="deep"),
        ("a.json", '{"a": [{"b": 1},\n{"b": 1,\n"\\u0062": 2}]}', "line 3: 'b' is given twice, first on line 2"),
        ("a.json", '{"a": 1,\n}', "it is not valid JSON"),
        ("a.json", '{"a":\nNaN}', "line 2: NaN is not a finite number"),
        pytest.param("a.json", '{"a":\n' + "9" * 5000 + "}", "line 2: 999", id="digits"),
    ],
)
def test_a_fault_is_named_with_its_line(read, name, text, complaint):
    with pytest.raises(ClientError) as raised:
        read(name, text)
    assert complaint in f"{raised.value.detail} {raised.value.hint}"


def test_a_part_is_found_at_its_line_and_a_missing_one_at_that_of_its_holder(read):
    for document, lines in ((read("a.yaml", YAML), (3, 2)), (read("a.json", json.dumps(VALUE, indent=1)), (5, 3))):
        for name, line in zip(("text", "absent"), lines, strict=True):
            assert document.where(["steps", "0", name]) == f"{document.source}, line {line} (steps.0.{name})"


def test_the_examples_mean_here_what_they_mean_to_other_readers():
    files = list((ROOT / "examples").glob("*.yaml"))
    assert files
    for file in files:
        assert read_object(f"@{file}", "--input").value == yaml.safe_load(file.read_text())


@given(VALUES)
def test_any_value_is_read_back_from_either_form(value):
    assert of_json(json.dumps([value], indent=1), "a").value == [value]
    assert of_yaml(yaml.safe_dump([value]), "a").value == [value]


@given(st.lists(st.sampled_from([*"a1:-[]{},#&*!|>'\"?%\n\t \x85", ": ", "<<", "&a ", "*a", "---"]), max_size=12))
def test_any_text_gives_json_or_a_fault_with_a_line(pieces):
    for parse in (of_json, of_yaml):
        try:
            outcome = json.dumps(parse("".join(pieces), "a").value, allow_nan=False)
        except ClientError as error:
            outcome = error.detail.startswith("a, line ")
        assert outcome
