"""Rules of the code's structure that import-linter cannot see."""

import ast
import re

from capgate.capabilities import BUILT_IN, FEATURES
from capgate.capabilities.workflow import RUN
from capgate.cli.client import steps
from capgate.providers.kinds import KINDS
from tests.support.needs import ROOT

RUNTIME = ROOT / "app/capgate/runtime"
EXCUSED = {
    ("jobs/undo.py", "job.undo"),  # the mark of a run's undo in stored inverses
    ("policy/spelling.py", "drive:"),  # dropped from a path that an owner pastes, before there is a runtime to ask
}


def strings_in(path):
    """Docstrings aside, which may give examples."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    return [node.value for node in nodes if isinstance(node, ast.Constant) and node not in prose]


def test_the_runtime_names_no_capability_and_no_vendor():
    words = [*(each.name for each in BUILT_IN), *KINDS, "piper", "whisper"]
    starts = [
        start for feature in FEATURES for start in (*feature.families, *(f"{each}:" for each in feature.resolvers))
    ]
    names = re.compile("|".join([*(rf"\b{re.escape(w)}\b" for w in words), *(rf"\b{re.escape(s)}" for s in starts)]))
    found = {
        (path.relative_to(RUNTIME).as_posix(), name)
        for path in RUNTIME.rglob("*.py")
        for text in strings_in(path)
        if isinstance(text, str)
        for name in names.findall(text.lower())
    }
    assert found == EXCUSED


def test_the_command_line_knows_every_capability_whose_output_is_a_workflows():
    assert {each.name for each in BUILT_IN if each.output is RUN.output} == set(steps.RUNS)
