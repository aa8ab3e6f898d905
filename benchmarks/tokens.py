"""What MCP costs an agent in tokens (`o200k_base`): to connect, to look around, and to build the landing page.

    .venv/bin/python -m benchmarks.tokens [--show]

The gateway has the sandbox's models. A call counts as its name and arguments in compact JSON, and its result as its
text. An image is not text, and is not counted.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from capgate.mcp.cutting import compact
from tests.mcp import landing_page
from tests.mcp.clients import Wire
from tests.support.gateway import Gateway, embedded_services
from tests.support.tokens import count


class Recorder(Wire):
    def __init__(self, client: Any) -> None:
        super().__init__(client)
        self.calls: list[tuple[str, str, str]] = []

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        result = super().call(tool, arguments)
        self.calls.append((tool, compact({"name": tool, "arguments": arguments}), result["content"][0]["text"]))
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--show", action="store_true", help="also print the exchange")
    show = parser.parse_args().show
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="capgate-benchmark-")))
        services = stack.enter_context(embedded_services(folder / "home"))
        gateway = stack.enter_context(Gateway(services, folder, "", sandbox=True))
        tools, stepwise, at_once, lesson = (Recorder(gateway.tenant()) for _ in range(4))
        listing, instructions = compact(tools.ask("tools/list")), tools.ask("server/discover")["instructions"]
        landing_page.build(tools, "Heat pumps")
        landing_page.step_by_step(stepwise)
        landing_page.in_one_call(at_once)
        lesson.find(name="workflow")
    if show:
        calls = [call for each in (tools, stepwise, at_once, lesson) for call in each.calls]
        print(listing, instructions, *(f"> {asked}\n{answer}" for _, asked, answer in calls), "", sep="\n\n")

    def of_calls(*names: str) -> tuple[str, int]:
        calls = [count(asked) + count(answer) for tool, asked, answer in tools.calls if tool in names]
        return f"  {len(calls)} calls of {' and '.join(names)}", sum(calls)

    exchange = dict([of_calls("find"), of_calls("run", "job")])
    figures = {"tools/list": count(listing), "instructions": count(instructions), "index": count(tools.calls[0][2])}
    figures["landing page, with the first two"] = count(listing) + count(instructions) + sum(exchange.values())
    for name, tokens in (figures | exchange).items():
        print(f"{name:<34}{tokens:>7,}")

    print(f"\n{'landing-page.yaml':<34}{'calls':>7}{'written':>9}{'read':>7}{'in all':>8}")
    for name, way in {"step by step": stepwise, "as one workflow": at_once, "learning the format": lesson}.items():
        written, read = (sum(count(call[side]) for call in way.calls) for side in (1, 2))
        print(f"  {name:<32}{len(way.calls):>7}{written:>9,}{read:>7,}{written + read:>8,}")


if __name__ == "__main__":
    main()
