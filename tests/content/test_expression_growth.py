"""However an expression grows, it is refused within a cap on memory and on processor time."""

import json
import subprocess
import sys

RENDER_EACH = """
import json, resource, sys
from capgate.content.expressions.templates import BadTemplate, render

cases, said = json.load(sys.stdin), {}
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 256 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))  # so that endless work fails, and does not hang
for name, template in cases.items():
    try:
        said[name] = "unchanged" if render(template, {"inputs": "<😀>" * 300}, 2**20) == template else "rendered"
    except BadTemplate as error:
        said[name] = type(error.fault).__name__
json.dump(said, sys.stdout)
"""

TREE = "inputs" + " | [@, @]" * 50
WIDE = "inputs | [@]" + " | [@, @][]" * 14
EXPRESSIONS = {
    "lists": TREE,
    "objects": "inputs" + " | merge({a: @}, {b: @})" * 50,
    "flatten": "inputs" + " | [@, @][]" * 60,
    "join": "inputs" + " | join('', [@, @])" * 60,
    "separator": f"join(inputs, {WIDE} | [*].type(@))",
    "to_string": f"to_string({TREE})",
    "escapes": "inputs" + " | to_string([@])" * 60,
    "html": f"html({TREE})",
    "many strings": f"length(map(&html(html(html(html(@)))), {WIDE}))",
    "map": f"{TREE} | " + "map(&" * 40 + "@" + ", @)" * 40,
    "projection": f"{TREE} | " + "[*]" * 40,
    "equality": f"({TREE}) == ({TREE})",
    "contains": f"contains([{TREE}], {TREE})",
    "depth": "inputs" + "|[[[[[[[[[[@]]]]]]]]]]" * 85,
}
OVERGROWN = {
    **{name: "${{ " + text + " }}" for name, text in EXPRESSIONS.items()},
    "many results": ["${{ inputs }}"] * 1000,
    "many expressions": [f"${{{{ inputs.a{number} }}}}" for number in range(40_000)],
    "openings": "${{" * 300_000 + " steps }}",
    "quotes": "${{'" * 250_000 + " steps }}",
}
OTHERS = {
    "quoted in an error": ("${{ sort_by([" + TREE + "], &@) }}", "BadExpression"),
    "openings of others": ("${{" * 300_000, "unchanged"),
    "closings": ("${{ x " + "}}" * 500_000 + "steps", "unchanged"),
}


def test_every_kind_of_growth_is_stopped_under_a_cap_on_memory():
    cases = OVERGROWN | {name: template for name, (template, _) in OTHERS.items()}
    ran = subprocess.run(
        [sys.executable, "-c", RENDER_EACH], input=json.dumps(cases), capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, ran.stderr[-2000:]
    expected = dict.fromkeys(OVERGROWN, "Overgrown") | {name: said for name, (_, said) in OTHERS.items()}
    assert json.loads(ran.stdout) == expected
