"""`capgate run`. Its flags depend on the capability, so it reads its words itself."""

import re
import shlex
from typing import Any

import typer
from typer.core import TyperCommand

from capgate.cli.client import completion, workflow_files
from capgate.cli.client.errors import ClientError, Exit, Json
from capgate.cli.client.flags import Call, Flags
from capgate.cli.client.following import checked_key, run_job
from capgate.cli.client.gateway import Gateway, segment
from capgate.cli.client.local_files import discard, local_files, reuse_uploads, upload_into
from capgate.cli.client.manual import capability_help, general_help
from capgate.cli.client.reporting import Report
from capgate.cli.client.shapes import Shape
from capgate.cli.client.steps import RUNS, WORKFLOW
from capgate.cli.client.terminal import Terminal, credits_text, to_json
from capgate.cli.client.values import YAML_SUFFIXES, exists

_HELP = {"--help", "-h"}
_HOLDS_A_PASSWORD = re.compile(r"password[\"']?\s*[=:](?!@|\s*\"\$\{\{)", re.IGNORECASE)


class RunCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def shell_complete(self, ctx: Any, incomplete: str) -> list[Any]:
        named = [WORKFLOW if _is_a_file(name) else name for name in ctx.args[:1]]
        return completion.of_run([*named, *ctx.args[1:]], incomplete)


def run(context: typer.Context) -> None:
    """Run a capability, or a workflow's file. `capgate run CAPABILITY --help` shows its flags."""
    name, *words = context.args or ["--help"]
    terminal = Terminal("--json" in words)
    if name in _HELP and not words:
        terminal.text(general_help())
        return
    if name in _HELP:
        name, words = words[0], [name]
    if name.startswith("-"):
        raise ClientError(
            "The capability comes first: capgate run CAPABILITY [FLAGS].", hint="`capgate find` lists them."
        )
    file, name = (name, WORKFLOW) if _is_a_file(name) else (None, name)
    if file and not exists(file):
        raise ClientError(f"There is no file '{file}'.", exit_code=Exit.LOCAL_FILE)

    with Gateway.from_environment(terminal.note) as gateway:
        capability = gateway.capability(name)
        if _HELP.intersection(words):
            brief = not terminal.for_people
            terminal.text(to_json(capability) if "--json" in words else capability_help(capability, brief=brief))
            return
        shape = Shape(capability["input_schema"])
        flags = Flags(name, shape)
        call = flags.parse(words, file)
        options = call.options
        report = Report(
            terminal, select=options.get("select"), output=options.get("output"), raw=bool(options.get("raw"))
        )
        if report.needs_output and (options.get("quote") or options.get("wait") is False):
            hint = "Leave them out, and give them later to `capgate job ID`. The printed job has the id."
            raise ClientError("--select and -o need the output, which --no-wait and --quote do not give.", hint=hint)
        try:
            answer = _send(gateway, terminal, name, shape, flags, call)
        except ClientError as error:
            raise flags.reword(error, call) from None
        if options.get("quote"):
            terminal.result(answer, lambda: terminal.line(_price(answer)))
            return
        del answer["input"]  # the caller has it, and it may be long
        try:
            report.outcome(gateway, answer)
        except ClientError as error:
            if name in RUNS and error.exit_code is Exit.JOB_FAILED:
                error.hint = f"{error.hint}\nResume: {_to_resume(file or name, call, answer['id'])}".lstrip()
            raise


def _is_a_file(name: str) -> bool:
    is_a_tool = name.startswith("mcp.") and not exists(name)  # a mounted tool may be called anything
    return "/" in name or (name.lower().endswith((*YAML_SUFFIXES, ".json")) and not is_a_tool)


def _to_resume(name: str, call: Call, run_id: str) -> str:
    """The same idempotency key would refuse it, and a password is not for a log."""
    words = call.words_without("resume_from", "idempotency_key")
    words = ["AS_BEFORE" if _HOLDS_A_PASSWORD.search(word) else word for word in words]
    return shlex.join(["capgate", "run", name, *words, "--resume-from", run_id])


def _send(gateway: Gateway, terminal: Terminal, name: str, shape: Shape, flags: Flags, call: Call) -> Json:
    """The quote or the job."""
    is_quote, key = call.options.get("quote"), call.options.get("idempotency_key")
    if key is not None:
        checked_key(key)
    named = workflow_files.files_in(gateway, call.input) if name == WORKFLOW else shape.files_in(call.input)
    with local_files(named, lambda place: flags.name_of(["input", *map(str, place)], call)) as found:
        files = workflow_files.reuse_resumed(gateway, call.input, found) if name == WORKFLOW else found
        is_repeat = files and key and not is_quote and reuse_uploads(gateway, name, call.request, files, key)
        uploads = [] if is_repeat else upload_into(gateway, terminal, call.input, files)
    if is_quote:
        try:
            return gateway.request("POST", f"/v1/quote/{segment(name)}", json=call.request, repeatable=True)
        finally:
            discard(gateway, uploads)
    wait = call.options.get("wait", True)
    return run_job(
        gateway,
        terminal,
        name,
        call.request,
        idempotency_key=key,
        wait=wait,
        if_refused=lambda: discard(gateway, uploads),
    )


def _price(quote: Json) -> str:
    price = "It is priced step by step" if quote["credits"] is None else f"At most {credits_text(quote['credits'])}"
    if quote["model"]:
        price += f" on {quote['model']}"
    if (quote.get("credits_with_fallback") or 0) > (quote["credits"] or 0):
        price += f", or {quote['credits_with_fallback']:,} if another model takes over"
    return price + {"approve": ". A person must approve it.", "deny": ". The policy denies it."}.get(
        quote["decision"], "."
    )
