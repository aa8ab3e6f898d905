"""The policy's editor. Every button but Save only changes the draft in the form, so it needs no script."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Response

from capgate.console.access import Owner, OwnerPage
from capgate.console.view import PREFIX, parse
from capgate.infra.errors import Conflict, GatewayError, InvalidInput
from capgate.runtime.catalog.capability import Effect
from capgate.runtime.policy import service
from capgate.runtime.policy.schemas import Policy, Rule

router = APIRouter(prefix=f"{PREFIX}/policy", route_class=OwnerPage, include_in_schema=False)

Draft = dict[str, Any]
"""A policy as its form holds it, valid or not."""

_LISTS = ("domains", "readable_paths", "writable_paths")
_ASK_BEFORE_PUBLISHING = [{"effect": effect, "action": "approve"} for effect in ("publish", "external")]
PRESETS: Mapping[str, tuple[str, Draft]] = {
    "Open": ("Agents do anything, within the budget.", {"rules": [], "default": "allow"}),
    "Ask before publishing": (
        "You approve what is published or shared. Drafts need no approval.",
        {"rules": _ASK_BEFORE_PUBLISHING, "default": "allow"},
    ),
    "Careful": (
        "You also approve any job above 500 credits.",
        {"rules": [*_ASK_BEFORE_PUBLISHING, {"above_credits": 500, "action": "approve"}], "default": "allow"},
    ),
    "Read only": (
        "Only jobs that read can run, your own included.",
        {"rules": [{"effect": "read", "action": "allow"}], "default": "deny"},
    ),
}


@router.get("")
async def policy_page(view: Owner) -> Response:
    policy = view.tenant.policy
    warnings = service.warnings(view.rt.catalog, policy, view.tenant.limits)
    return await _editor(view, policy.model_dump(), _edition(view), warnings=warnings)


@router.post("")
async def edit_policy(view: Owner) -> Response:
    draft, edition = _draft_in(view), view.form.get("edition", "")
    verb, _, which = view.form.get("do", "save").partition(" ")
    if verb != "save":
        return await _editor(view, _changed(draft, verb, which), edition, is_draft=True)
    try:
        if edition != _edition(view):
            edition = _edition(view)
            raise Conflict("Someone changed the policy after you opened this page. Save again to replace theirs.")
        await service.replace(view.rt, view.caller, parse(Policy, draft))
    except (InvalidInput, Conflict) as fault:
        return await _editor(view, draft, edition, is_draft=True, fault=fault)
    return view.redirect("/policy", "The policy is saved, and holds from the next job.")


def _changed(draft: Draft, verb: str, which: str) -> Draft:
    rules = draft["rules"]
    place = next((index for index in range(len(rules)) if str(index) == which), None)
    if verb == "preset" and which in PRESETS:
        return draft | PRESETS[which][1]
    if verb == "add":
        rules.append({"action": "approve"})
    elif verb == "remove" and place is not None:
        del rules[place]
    elif verb == "raise" and place:
        rules.insert(place - 1, rules.pop(place))
    return draft


def _draft_in(view: Owner) -> Draft:
    form = view.form
    rows = zip(*(form.getlist(name) for name in Rule.model_fields), strict=False)
    rules = [{name: text.strip() or None for name, text in zip(Rule.model_fields, row, strict=True)} for row in rows]
    draft: Draft = {
        "rules": rules,
        "default": form.get("default"),
        "monthly_credits": form.get("monthly_credits", "").strip() or None,
    }
    for name in _LISTS:
        lines = [line.strip() for line in form.get(name, "").split("\n") if line.strip()]
        # Lines count even where their box is not ticked: whoever typed them meant them.
        draft[name] = lines if lines or f"limit_{name}" in form else None
    return draft


def _edition(view: Owner) -> str:
    return view.rt.vault.sign("policy editions", view.tenant.policy.model_dump_json())


async def _editor(
    view: Owner,
    draft: Draft,
    edition: str,
    *,
    is_draft: bool = False,
    fault: GatewayError | None = None,
    warnings: list[str] | None = None,
) -> Response:
    names = list(view.rt.catalog.capabilities)
    return await view.page(
        "owner/policy.html",
        status=fault.status if fault else 200,
        draft=draft,
        policy_edition=edition,
        is_draft=is_draft,
        fault=fault,
        warnings=warnings or [],
        presets=PRESETS,
        effects=list(Effect),
        patterns=sorted({*names, *(f"{name.partition('.')[0]}.*" for name in names)}),
    )
