"""The layout of a run's graph, as a pure function."""

from hypothesis import given
from hypothesis import strategies as st

from capgate.capabilities.workflow.schemas import Step
from capgate.console.run_layout import MOST_ACROSS, Line, lay_out


def laid_out(**after):
    return lay_out([Step(id=name, capability="drive.list", after=list(needs)) for name, needs in after.items()])


def boxes(layers):
    return [["".join(box.steps) for box in layer.boxes] for layer in layers]


def followed(layers):
    """The pairs of steps that a reader can get between by following one edge down."""
    pairs, carried = set(), {}
    for layer in layers:
        arriving = {}
        for line in layer.lines:
            arriving.setdefault(line.bottom, set()).update(carried[line.top])
        pairs |= {(need, each) for box in layer.boxes for each in box.steps for need in arriving.get(box.centre, ())}
        carried = {rail.top: arriving[rail.top] for rail in layer.rails}
        carried |= {box.centre: set(box.steps) for box in layer.boxes}
    return pairs


def closure(pairs):
    while more := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs = pairs | more
    return pairs


def test_a_step_lies_under_what_it_needs_so_that_edges_do_not_cross():
    layers = laid_out(a="", b="", c="b", d="a")
    assert boxes(layers) == [["a", "b"], ["d", "c"]]
    assert layers[1].lines == [Line(25, 25), Line(75, 75)]


def test_a_step_whose_edge_passes_a_layer_lies_beside_its_rail():
    layers = laid_out(a="", b="", c="a", d="bc")
    assert (boxes(layers)[0], layers[1].rails) == (["b", "a"], [Line(4, 4)])


def test_an_edge_that_a_longer_path_implies_is_left_out():
    assert followed(laid_out(a="", b="a", c="ab")) == {("a", "b"), ("b", "c")}


def test_in_a_wide_layer_steps_with_the_same_edges_share_a_box():
    layers = laid_out(a="", b="a", c="a", d="a", e="a", f="bcd")
    assert boxes(layers) == [["a"], ["bcd", "e"], ["f"]]
    assert layers[2].lines == [Line(25, 50)]


def test_a_line_that_joins_only_some_of_its_boxes_steps_says_so():
    layers = laid_out(a="", b="", c="", d="", e="a", f="b", g="c", h="d")
    assert (boxes(layers), layers[1].lines) == ([["abcd"], ["efgh"]], [Line(50, 50, partial=True)])


@given(st.sets(st.tuples(*[st.sampled_from("abcdefghijkl")] * 2).filter(lambda pair: pair[0] < pair[1]), max_size=30))
def test_the_lines_of_any_graph_give_its_order(edges):
    names = sorted({name for edge in edges for name in edge})
    layers = laid_out(**{name: [need for need, each in edges if each == name] for name in names})
    assert sorted("".join(map("".join, boxes(layers)))) == names
    assert all(len(layer.boxes) <= MOST_ACROSS for layer in layers)
    if any(line.partial for layer in layers for line in layer.lines):
        assert closure(followed(layers)) >= closure(edges)
    else:
        assert closure(followed(layers)) == closure(edges)
