"""A run's steps as they happen: one line on standard error for each change."""

from datetime import datetime

from capgate.cli.client.errors import Json
from capgate.cli.client.gateway import Gateway
from capgate.cli.client.terminal import Terminal, credits_text

WORKFLOW = "workflow.run"
RUNS = (WORKFLOW, "skill.run")
"""Those whose output is a workflow's. A job does not say so, and asking would cost a request for every job."""

_UNDER_WAY = ("queued", "running")
_WIDEST_STATE = len("awaiting approval")


def has_steps(job: Json) -> bool:
    return job["capability"] in RUNS


class Steps:
    def __init__(self, gateway: Gateway, terminal: Terminal, run: Json) -> None:
        self._gateway, self._terminal = gateway, terminal
        self._said: dict[str, str] = {}
        self._seen: object = None
        planned = (run["input"] or {}).get("steps", ())
        self._capabilities = {step["id"]: step["capability"] for step in planned}

    def tell(self, run: Json) -> bool:
        """Answers whether there was news. Without any the gateway is not asked, for steps share the rate limit."""
        if (now := (run["status"], run["progress"], run["approval"])) == self._seen:
            return False
        self._seen = now
        ended = (run["output"] or {}).get("steps", {})
        # In the order of the file, where there is one: a skill's steps are not in its run's input.
        outcomes = {step: ended[step] for step in (*self._capabilities, *ended) if step in ended}
        for step, outcome in outcomes.items():
            if outcome.get("reused"):
                self._say(step, "reused")
        for child in sorted(self._gateway.items("/v1/jobs", parent_id=run["id"]), key=lambda each: each["id"]):
            self._capabilities[child["step"]] = child["capability"]
            if not (self._terminal.shows_progress and child["status"] in _UNDER_WAY):  # the bar names those
                self._say(child["step"], child["status"].replace("_", " "), _facts(child))
        for step, outcome in outcomes.items():
            if (error := outcome.get("error")) and outcome["job_id"] is None:
                self._say(step, "refused", error["code"])
            elif error and outcome["status"] == "succeeded":
                self._say(step, "failed its check")
            elif outcome["status"] == "skipped":
                self._say(step, "skipped")
        return True

    def _say(self, step: str, state: str, facts: str = "") -> None:
        if self._said.get(step) != state:
            self._said[step] = state
            capability = self._capabilities.get(step, "")
            widths = [max(map(len, names), default=0) for names in (self._capabilities, self._capabilities.values())]
            self._terminal.note(
                f"{step:{widths[0]}}  {capability:{widths[1]}}  {state:{_WIDEST_STATE}}  {facts}".rstrip()
            )


def _facts(child: Json) -> str:
    if child["status"] == "awaiting_approval":
        return str(child["approval"]["url"])
    facts = [(child["error"] or {}).get("code"), (charged := child["credits"]["charged"]) and credits_text(charged)]
    if child["started_at"] and child["finished_at"]:
        took = datetime.fromisoformat(child["finished_at"]) - datetime.fromisoformat(child["started_at"])
        facts.append(f"{took.total_seconds():.1f} s")
    return ", ".join(filter(None, facts))
