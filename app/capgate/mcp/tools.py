"""`find`, `run` and `job`. Every conversation pays for their listing, so it is short and names no capability."""

import asyncio
from dataclasses import dataclass
from typing import Any

from mcp.types import CallToolResult, Tool, ToolAnnotations

from capgate.infra.errors import NotFound
from capgate.infra.text import shorten, suggest
from capgate.mcp import arguments, finding, results
from capgate.mcp.arguments import FindArguments, JobArguments, JsonParser
from capgate.runtime.catalog import lookup
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import service, stop
from capgate.runtime.tenants.schemas import Caller


def _takes(*required: str, **properties: str) -> dict[str, Any]:
    """Each property is given as 'type' or 'type: description'."""
    schemas = {
        name: dict(zip(("type", "description"), text.split(": ", 1), strict=False)) for name, text in properties.items()
    }
    return {"type": "object", "properties": schemas} | ({"required": list(required)} if required else {})


LISTED = [
    Tool(
        name="find",
        description="Look up capabilities. No arguments: the index. query: the best matches. "
        "name: one in full, with its input schema, an example and prices.",
        input_schema=_takes(query="string: What you want to do", name="string"),
        annotations=ToolAnnotations(read_only_hint=True),
    ),
    Tool(
        name="run",
        description="Run a capability. Returns its job, with the output if it ends within wait; else go on with job.",
        input_schema=_takes(
            "capability",
            "input",
            capability="string: A name from find",
            input="object: The capability's own fields",
            select="string: JMESPath over the output, to return only that, e.g. images[0].id",
            preview="boolean: Also show the output's images",
            wait="number: Seconds; default 45, at most 50",
            model="string: Only this model",
            max_credits="integer: The most it may cost",
            idempotency_key="string: A repeat with this key returns the same job",
            goal="string: Why, for the people who approve and audit",
            timeout_seconds="number",
            webhook_url="string",
            metadata="object",
        ),
    ),
    Tool(
        name="job",
        description="Read, wait for or cancel a job. Costs nothing, so use it to see more of an output.",
        input_schema=_takes(
            "id",
            id="string",
            wait="number: Seconds to wait for its end; default 0, at most 50",
            cancel="boolean",
            select="string: As in run",
            preview="boolean: As in run",
        ),
    ),
]


@dataclass(frozen=True)
class Call:
    rt: Runtime
    caller: Caller
    parse_json: JsonParser
    answer_by: float


async def call(call: Call, name: str, given: dict[str, Any]) -> CallToolResult:
    if name in _TOOLS:
        # Models that must fill every argument write one of these for 'none'.
        return await _TOOLS[name](call, {key: value for key, value in given.items() if value not in (None, "")})
    for capability in call.rt.catalog.capabilities:
        if name in (capability, capability.replace(".", "_")):
            hint = f'Call run {{"capability":"{capability}","input":{{…}}}}.'
            raise NotFound(f"{capability} is a capability, not a tool.", hint=hint)
    raise NotFound(f"There is no tool '{shorten(name)}'. {suggest(name, _TOOLS)}", hint="Call find, run or job.")


async def _find(call: Call, given: dict[str, Any]) -> CallToolResult:
    asked = arguments.validate(FindArguments, given)
    return results.text(await finding.find(call.rt, call.caller.tenant, asked))


async def _run(call: Call, given: dict[str, Any]) -> CallToolResult:
    rt, name = call.rt, given.get("capability")
    capability = await lookup.capability(rt, call.caller.tenant.id, name) if isinstance(name, str) else None
    asked = await asyncio.to_thread(
        arguments.for_run, rt.catalog, capability, given, call.parse_json, rt.settings.max_json_depth
    )
    job = await service.run(rt, call.caller, asked.capability, asked.request(), asked.idempotency_key)
    return await results.job(rt, call.caller.tenant.id, job, asked, call.answer_by)


async def _job(call: Call, given: dict[str, Any]) -> CallToolResult:
    rt, tenant_id, asked = call.rt, call.caller.tenant.id, arguments.validate(JobArguments, given)
    if asked.cancel:
        await stop.cancel(rt, call.caller, asked.id)
    job = await service.wait_for_end(rt, tenant_id, asked.id, asked.wait)
    return await results.job(rt, tenant_id, job.seen_by(call.caller, rt.links), asked, call.answer_by)


_TOOLS = {"find": _find, "run": _run, "job": _job}
