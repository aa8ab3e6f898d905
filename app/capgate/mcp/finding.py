"""The catalog in few tokens: the instructions, the index, the best matches, and one capability in full."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from capgate.content import json_schemas
from capgate.infra.errors import NotConfigured
from capgate.mcp import runs
from capgate.mcp.arguments import FindArguments
from capgate.mcp.cutting import compact
from capgate.mcp.wording import reword
from capgate.providers.sandbox import models as sandbox
from capgate.runtime.catalog import describe, finding
from capgate.runtime.catalog.capability import Effect
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.describe import CapabilityDetail, CapabilityQuery, CapabilitySummary
from capgate.runtime.context import Runtime
from capgate.runtime.limits import usage
from capgate.runtime.policy.withholding import catalog_under
from capgate.runtime.tenants.schemas import Tenant

MOST_MATCHES = 5
_MOST_LISTED = 30
_MOST_NAMED = 15
_IN_FULL = 'find {"name":…} gives one in full.'


def instructions(catalog: Catalog) -> str:
    families = _some(dict.fromkeys(each.name.partition(".")[0] for each in catalog.configured()))
    return (
        f"capgate does work for you in these families of capabilities: {families}. "
        "Use find to get a capability's name and input, then run it. If the job has not ended, wait with job; "
        "never run it again. Files pass between capabilities by artifact id (art_…), drive:/path or URL, "
        "so never copy their content. Use select to keep a result small, and preview to see images. "
        f"{runs.WORKFLOW} chains steps in one call. After an error, follow its hint."
    )


async def find(rt: Runtime, tenant: Tenant, asked: FindArguments) -> str:
    catalog = catalog_under(rt.catalog, tenant.policy)
    if asked.name and (family := asked.name.removesuffix(".*")) not in _families(catalog):
        for name, refusal in catalog.withheld.items():
            if name.rpartition(".")[0] == family:
                raise refusal
    if asked.name and asked.name.removesuffix(".*") not in _families(catalog).keys() - catalog.capabilities.keys():
        return await _by_name(rt, tenant, catalog, asked.name)
    if asked.name:
        names = _families(catalog)[asked.name.removesuffix(".*")][:_MOST_LISTED]
        return _signatures(catalog, [describe.summarise(catalog.capability(name)) for name in names])
    if asked.query:
        found = (await finding.search(rt, tenant, CapabilityQuery(query=asked.query, limit=MOST_MATCHES))).data
        return _signatures(catalog, found) if found else f"Nothing matches. There are:\n{index(catalog)}"
    left = (await usage.usage_of(rt.db, tenant.id)).credits.remaining
    listed = index(catalog) + await _the_tenants_own(rt, tenant)
    return f"{listed}\nCredits left this month: {'no limit' if left is None else left}."


async def _by_name(rt: Runtime, tenant: Tenant, catalog: Catalog, name: str) -> str:
    """A name such as `mcp.wiki` or `mcp.wiki.*` lists that server's tools."""
    for prefix in catalog.families:
        if name.startswith(prefix) and "." not in (server := name.removeprefix(prefix).removesuffix(".*")):
            found = await finding.search(rt, tenant, CapabilityQuery(server=server, limit=_MOST_LISTED))
            more = '\nIt has more: find {"query":…} searches them.' if found.next_cursor else ""
            if found.data:
                return _signatures(catalog, found.data) + more
    return _in_full(catalog, await finding.in_full(rt, tenant, name), rt.settings.public_url)


async def _the_tenants_own(rt: Runtime, tenant: Tenant) -> str:
    own = await finding.the_tenants_own(rt, tenant)
    servers = Counter(card["server"] for card in own if card["server"])
    kinds = {
        "Mounted tools, found by query": [f"mcp.{server}.* ({count})" for server, count in servers.items()],
        "Skills": [card["name"] for card in own if not card["server"]],
    }
    return "".join(f"\n{kind}: {_some(names)}" for kind, names in kinds.items() if names)


def index(catalog: Catalog) -> str:
    families = _families(catalog).items()
    lines = [
        ", ".join(names) if len(names) <= _MOST_NAMED else f"{family}.* ({len(names)})" for family, names in families
    ]
    withheld = f"\nYour owner's policy denies {len(catalog.withheld)} more." if catalog.withheld else ""
    return _some(lines, "\n") + withheld + f'\nfind {{"query":…}} gives signatures and examples; {_IN_FULL}'


def _families(catalog: Catalog) -> dict[str, list[str]]:
    families = defaultdict(list)
    for capability in catalog.configured():
        families[capability.name.rpartition(".")[0]].append(capability.name)
    return families


def _some(items: Iterable[str], between: str = ", ") -> str:
    listed = list(items)
    more = [f"and {len(listed) - _MOST_LISTED} more"] if len(listed) > _MOST_LISTED else []
    return between.join(listed[:_MOST_LISTED] + more)


def _signatures(catalog: Catalog, found: Iterable[CapabilitySummary]) -> str:
    def example(name: str) -> str:
        if name not in catalog.capabilities:
            return ""
        lesson = f"\n {runs.FORMAT}" if name == runs.WORKFLOW else ""
        return f" Input like {compact(dict(catalog.capabilities[name].example))}{lesson}"

    return "\n".join([*(f"{each.signature}\n {each.summary}{example(each.name)}" for each in found), _IN_FULL])


def _in_full(catalog: Catalog, detail: CapabilityDetail, public_url: str) -> str:
    name = detail.name
    if name in catalog.capabilities and name not in (each.name for each in catalog.configured()):
        raise NotConfigured(catalog.lacking.get(name, f"This gateway has no model for {name}."))
    takes, gives = json_schemas.plain(detail.input_schema), json_schemas.plain(detail.output_schema)
    full: dict[str, Any] = {
        "name": name,
        "summary": reword(detail.summary, public_url) if name in catalog.capabilities else detail.summary,
        "effect": detail.effect,
        "input_schema": takes,
        "output": {field: _described(schema) for field, schema in gives.get("properties", {}).items()},
        "example": {"capability": detail.through or name, "input": detail.example},
    }
    if detail.instructions:
        full["instructions"] = detail.instructions
    if '"x-file":true' in compact(takes):
        full["x-file"] = (
            "An artifact id, drive:/path, an http(s) URL or a data URI. For a local file, see artifact.upload_link."
        )
    if detail.models:
        full["models"] = [_model(model) for model in detail.models]
    else:
        full["price"] = "that of its steps" if detail.effect == Effect.BY_STEP else "free"
    return compact(full)


def _described(schema: json_schemas.Schema) -> str:
    return ". ".join(filter(None, [json_schemas.outline(schema), schema.get("description")]))


def _model(model: describe.ModelSummary) -> dict[str, Any]:
    credits = "1 credit" if model.credits == 1 else f"{model.credits} credits"
    shown: dict[str, Any] = {"name": model.name, "price": f"{credits} per {model.unit}"}
    if model.provider == sandbox.NAME:
        shown["gives"] = "marked samples, not real results"
    if model.takes is not None:
        shown["takes_only"] = {
            field: {word: value for word, value in taken.model_dump().items() if (word, value) != ("required", False)}
            for field, taken in model.takes.items()
        }
    if model.options:
        shown["options"] = model.options
    return shown
