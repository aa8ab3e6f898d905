"""Expressions agree with JMESPath, and templates change only what is ours."""

import html
import json

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capgate.content.expressions.evaluation import DEEPEST, BadExpression, Budget, Overgrown
from capgate.content.expressions.syntax import parse
from capgate.content.expressions.templates import BadTemplate, parts, render

LIMIT = 1_000_000
KEYS = st.sampled_from("ab")
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
SCALARS = st.none() | st.booleans() | st.integers(-3, 3) | st.floats(-9, 9) | TEXT
VALUES = st.recursive(SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v), max_leaves=8)
ROWS = [{"a": 2, "b": ["y", "x"]}, {"a": 1, "b": []}]
DOCUMENTS = st.fixed_dictionaries({k: st.fixed_dictionaries({"a": VALUES, "b": VALUES | st.just(ROWS)}) for k in "ab"})
FORMS = [
    *("X.a", "X.b", "(X).b", "X[0]", "X[]", "X[*].a", "X.*", "X[1:]", "X[::-1]", "X[?Y]"),
    *("X | Y", "X || Y", "X && Y", "!X", "X == Y", "X != Y", "X < Y", "[X, Y]", "{a: X, b: Y}", "X.[Y]", "X.{a: Y}"),
    *("length(X)", "to_string(X)", "to_array(X)", "keys(X)", "values(X)", "reverse(X)", "sort(X)"),
    *("sum(X)", "not_null(X, Y)", "contains(X, Y)", "join('-', X)"),
    *("map(&X, Y)", "sort_by(X, &Y)", "max_by(X, &Y)", "merge(X, {a: Y})"),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "a.a", "a.b", "b.b", "b.b[0].b", "@", "`1`", "'}}'", "`[[1], 2]`"]),
    lambda e: st.builds(lambda form, x, y: form.replace("X", x).replace("Y", y), st.sampled_from(FORMS), e, e),
    max_leaves=5,
)


def outcome(evaluate, text, value):
    try:
        return json.dumps(evaluate(text, value))
    except (ValueError, TypeError):
        return "refused"


def budgeted(text, value):
    return Budget(LIMIT).evaluate(parse(text).tree, value)


@settings(max_examples=300)
@given(EXPRESSIONS, DOCUMENTS)
def test_the_budget_changes_no_result(text, document):
    assert outcome(budgeted, text, document) == outcome(jmespath.search, text, document)


@settings(max_examples=300)
@given(EXPRESSIONS, DOCUMENTS)
def test_an_expression_reads_only_what_it_names(text, document):
    names = parse(text).names
    named = {
        root: {key: item for key, item in members.items() if names & {(), (root,), (root, key)}}
        for root, members in document.items()
    }
    assert outcome(budgeted, text, named) == outcome(budgeted, text, document)


def test_names_leave_out_what_is_read_from_an_item():
    assert parse("sort_by(steps.a.rows[?steps.b], &inputs.c) | [0].d").names == {("steps", "a")}


@given(VALUES)
def test_sizes_are_the_bytes_of_json(value):
    assert Budget(LIMIT).size(value) == len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def test_the_limit_is_on_the_whole_rendered_input():
    template, known = {"a": "é ${{ inputs }}", "b": ["${{ inputs }}"]}, {"inputs": ['字"\n'] * 20}
    size = len(json.dumps(render(template, known, LIMIT), ensure_ascii=False, separators=(",", ":")).encode())
    assert render(template, known, size)["b"] == [known["inputs"]]
    with pytest.raises(BadTemplate, match="would grow past"):
        render(template, known, size - 1)


PIECES = ["${{", "}}", "}", "{", " ", "steps", "inputs.x", "${{ inputs.x }}", *"'\"`\\$.[]()|&@,:*1"]
SOUP = st.lists(st.sampled_from(PIECES) | TEXT).map("".join)


@given(SOUP)
def test_substituted_text_is_never_scanned_again(text):
    template = ["${{ inputs.x }}", "${{ inputs.x }}${{ inputs.x }} }}"]
    assert render(template, {"inputs": {"x": text}}, LIMIT) == [text, f"{text}{text} }}}}"]


@settings(max_examples=300)
@given(SOUP)
@pytest.mark.filterwarnings("ignore:deprecated string literal")
def test_any_text_is_split_without_loss_or_is_a_bad_template(text):
    try:
        found = parts(text)
    except BadTemplate:
        assert "steps" in text or "inputs" in text
    else:
        assert "".join(each if isinstance(each, str) else "${{" + each.text + "}}" for each in found) == text


@pytest.mark.parametrize(
    "text",
    [
        "${{ secrets.X }}",
        "${{ github.event.inputs.x }}",
        "${{ hashFiles('steps/**') }}",
        "${{ needs.build-steps.result == 'inputs' }}",
        "`${steps.length} of ${{steps: 1}.steps}`",
        "Open with ${{ and follow the steps. Then stop",
    ],
)
def test_what_belongs_to_others_is_unchanged(text):
    assert render([text, text + "${{ inputs }}"], {"inputs": 1}, LIMIT) == [text, text + "1"]


def test_an_expression_may_hold_closing_braces():
    assert render("${{{a: {b: inputs}}}}", {"inputs": 1}, LIMIT) == {"a": {"b": 1}}
    assert render("${{ inputs || '" + "}}" * 20 + "' }}", {}, LIMIT) == "}}" * 20


@given(TEXT | st.text("<>&\"'a"))
def test_html_leaves_no_markup_and_loses_nothing(text):
    escaped = budgeted("html(@)", text)
    assert not set(escaped) & set("<>\"'")
    assert html.unescape(escaped) == text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("${{ inputs.a }", "not closed with }}"),
        ("${{ inputs.a || 'x }}", "' that is not closed"),
        ("${{ inputs" + ".a" * 1000 + " }}", "longer than 2,000"),
        ("${{ inputs. }}", "is not JMESPath"),
        ("${{ htlm(inputs) }}", "no function 'htlm'"),
        ("${{ [inputs, `NaN`] }}", "NaN"),
        ("${{ [inputs, `[1e999]`] }}", "infinity"),
        ("${{ to_number(inputs.a || 'inf') }}", "infinity"),
        ("${{ sum(inputs.a || `[1e308, 1e308]`) }}", "infinity"),
        ('${{ {"\\u0000": inputs} }}', "U+0000"),
        ('${{ [inputs, `"\\ud800"`] }}', "surrogate"),
        ('${{ inputs "\\ud800\\u0000" }}', "\\ud800\\u0000"),
        ("${{ [inputs, &a] }}", "has an &"),
        ("${{ merge(inputs, `[[1, 2]]`) }}", "merge() takes object, not array"),
        ("a ${{ inputs.a }}", "is null"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_has_its_place_and_cause(text, said):
    with pytest.raises(BadTemplate) as caught:
        render({"x": [text]}, {"inputs": {}}, LIMIT)
    assert caught.value.place == ("x", 0)
    assert said in str(caught.value)


def test_depth_counts_from_the_top_of_the_input():
    deepest = "${{ inputs" + " | [@]" * DEEPEST + " }}"
    assert json.dumps(render(deepest, {"inputs": 1}, LIMIT)).count("[") == DEEPEST
    with pytest.raises(BadTemplate, match="nested deeper"):
        render([deepest], {"inputs": 1}, LIMIT)


def test_a_small_result_may_come_from_an_output_larger_than_the_limit():
    rows = [{"n": n, "url": f"https://example.com/{n}", "text": "word " * 200} for n in range(10_000)]
    assert len(budgeted("[] | [?n >= `0`].{n: n, link: html(url)}", rows)) == 10_000
    assert budgeted("reverse(sort_by(@, &n))[0].n", rows) == 9999
    with pytest.raises(Overgrown):
        budgeted("[].text", rows)
    with pytest.raises(BadExpression, match=r"abs\(\) takes number, not array$"):
        budgeted("abs(@)", rows)
