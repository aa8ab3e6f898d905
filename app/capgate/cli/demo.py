"""`dev --demo`: two agents' day of work, really run through the API, up to a deploy that waits for its owner."""

from collections.abc import Mapping
from typing import Any

import httpx

from capgate.infra.errors import StartupError

_SITE = "fox-trail"
_PAGE = """# The Fox Trail

![Hills at dawn](hero.png)

A guided walk through the winter hills, {when}.

- Starts at {hour}, at the old mill
- Twelve kilometres, at an easy pace
- Soup at the end{more}
"""
_FIRST = _PAGE.format(when="every Saturday", hour="nine", more="")
_SECOND = _PAGE.format(
    when="every Saturday and Sunday", hour="ten", more="\n- Dogs are welcome: see the [map](map.png)"
)
_RULES = [{"effect": "publish", "action": "approve"}, {"above_credits": 500, "action": "approve"}]
_COSTS_NOTHING = ("sandbox", "local")


class _Caller:
    def __init__(self, http: httpx.Client, key: str, agent: str) -> None:
        self._http, self._headers = http, {"Authorization": f"Bearer {key}", "Capgate-Agent": agent}

    def call(self, method: str, path: str, body: Any = None) -> Any:
        answer = self._http.request(method, f"/v1{path}", json=body, headers=self._headers)
        if answer.is_error:
            raise StartupError(f"The demo was refused: {answer.json()['detail']} Try it in a new --home.")
        return answer.json()

    def run(self, capability: str, goal: str, **input: Any) -> Any:
        """The job; or None where a real vendor would do the work, since a demo must not spend money."""
        if (choice := self._free_model(capability)) is None:
            return None
        return self.call("POST", f"/run/{capability}", {"input": input, "goal": goal, "wait": 50, **choice})

    def step(self, step_id: str, capability: str, check: str | None = None, **input: Any) -> dict[str, Any] | None:
        """For a workflow; or None, as from `run`."""
        if (choice := self._free_model(capability)) is None:
            return None
        return {"id": step_id, "capability": capability, "input": input, "check": check, **choice}

    def _free_model(self, capability: str) -> dict[str, str] | None:
        """As a request's fields: none for a capability without models."""
        models = self.call("GET", f"/capabilities/{capability}")["models"]
        if not models:
            return {}
        return {"model": models[0]["name"]} if models[0]["provider"] in _COSTS_NOTHING else None

    def picture(self, path: str, prompt: str, goal: str) -> list[dict[str, str]]:
        """As entries for the drive: one, or none."""
        job = self.run("image.generate", goal, prompt=prompt, aspect_ratio="21:9")
        return [{"path": path, "source": job["output"]["images"][0]["id"]}] if job and job["output"] else []


def fill(settings: Mapping[str, str]) -> None:
    with httpx.Client(base_url=settings["CAPGATE_URL"], timeout=90, trust_env=False) as http:
        owner = _Caller(http, settings["CAPGATE_OWNER_KEY"], "demo")
        researcher, designer = (_Caller(http, settings["CAPGATE_API_KEY"], name) for name in ("researcher", "designer"))
        _research(researcher)
        _launch(designer)
        _announce(designer)
        policy = owner.call("GET", "/policy")
        owner.call("PUT", "/policy", policy | {"rules": [*_RULES, *policy["rules"]]})
        _update(designer)


def _research(agent: _Caller) -> None:
    goal = "Find out what makes a good page for a guided walk"
    agent.run("web.search", goal, query="what a good landing page says")
    answer = agent.run("web.answer", goal, question="What should a landing page say first?")
    notes = answer["output"]["markdown"] if answer and answer["output"] else "Lead with one clear sentence."
    agent.run("drive.upload", goal, folder="research", files=[{"path": "notes.md", "text": f"# Notes\n\n{notes}\n"}])
    agent.run("drive.share", "Send the notes to the team", path="research/notes.md")
    agent.run("drive.read", "Check last year's prices", path="research/prices.md")  # fails, as agents' calls do


def _launch(agent: _Caller) -> None:
    goal = "Launch a page for the Fox Trail"
    hero = agent.picture("hero.png", "Winter hills at dawn", goal)
    agent.run("video.generate", "A short clip for social media", prompt="A fox crosses a snowy ridge", seconds=6)
    agent.run("music.generate", "Music for the clip", prompt="Calm chimes for a winter morning", seconds=8)
    agent.run("drive.upload", goal, folder=_SITE, files=[{"path": "index.html", "markdown": _FIRST}, *hero])
    agent.run("page.deploy", goal, site=_SITE, folder=_SITE)


def _announce(agent: _Caller) -> None:
    """One workflow: two pictures side by side, a flyer made of them, and a link to it."""
    drawn = [
        agent.step("poster", "image.generate", "images", prompt="A fox on a ridge at dusk", aspect_ratio="3:2"),
        agent.step("badge", "image.generate", prompt="A round badge with a paw print"),
    ]
    pictures = [step for step in drawn if step]
    names = [step["id"] for step in pictures]
    text = "# Walk the Fox Trail\n" + "".join(f"\n![The {name}]({name}.png)\n" for name in names)
    files = [{"path": f"{name}.png", "source": "${{ steps." + name + ".images[0].id }}"} for name in names]
    flyer = agent.step(
        "flyer", "drive.upload", "files", folder="flyer", files=[{"path": "flyer.md", "text": text}, *files]
    )
    send = agent.step("send", "drive.share", path="${{ steps.flyer.files[0].path }}")
    agent.run(
        "workflow.run", "Make a flyer, and send it to the printer", steps=[*pictures, flyer, send], on_failure="undo"
    )


def _update(agent: _Caller) -> None:
    goal = "The walk now runs on Sundays too, and starts an hour later"
    route = agent.picture("map.png", "The route over four ridges", goal)
    agent.run("drive.upload", goal, folder=_SITE, files=[{"path": "index.html", "markdown": _SECOND}, *route])
    agent.run("page.deploy", goal, site=_SITE, folder=_SITE)
