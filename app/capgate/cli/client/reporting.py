"""What `run` and `job` print of a job, and what they save."""

from pathlib import Path
from typing import Any

from capgate.cli.client.errors import ClientError, Exit, Json
from capgate.cli.client.following import ENDED, approval_needed, awaits_a_person, require_success
from capgate.cli.client.gateway import Gateway
from capgate.cli.client.query import Query
from capgate.cli.client.saving import Destination, is_artifact
from capgate.cli.client.steps import has_steps
from capgate.cli.client.terminal import Terminal, credits_text


class Report:
    """Made before the job starts: a faulty `--select` or `-o` is refused while it costs nothing."""

    def __init__(self, terminal: Terminal, *, select: str | None, output: str | None, raw: bool) -> None:
        self._terminal = terminal
        self._query = Query(terminal, select, raw=raw)
        self._destination = None if output is None else Destination(output)

    @property
    def needs_output(self) -> bool:
        return self._query.is_given or self._destination is not None

    def outcome(self, gateway: Gateway, job: Json) -> None:
        """Print and save what was asked for. A job that went wrong ends the command with its error."""
        if job["status"] != "succeeded" or not self.needs_output:
            # Whoever takes standard output for a file or a value must not get a job in its place.
            if not (self._query.is_given or (self._destination and self._destination.is_stdout)):
                self.state(job)
            require_success(job)
            return
        if job["output"] is None:
            raise ClientError(f"The output of {job['id']} is no longer kept.", exit_code=Exit.NOT_FOUND)
        kept = f"The job succeeded, so do not run it again: `capgate job {job['id']}` takes --select and -o."
        try:
            self._deliver(gateway, job)
        except KeyboardInterrupt:
            raise ClientError("Interrupted.", hint=kept, exit_code=Exit.INTERRUPTED) from None
        except ClientError as error:
            error.hint = f"{error.hint} {kept}".strip()
            raise

    def state(self, job: Json) -> None:
        self._terminal.result(job, lambda: self._show(job))

    def _deliver(self, gateway: Gateway, job: Json) -> None:
        selected = self._query.select(job["output"])
        saved: list[Path] = []
        if self._destination:
            saved = self._destination.save(gateway, self._terminal, job, selected)
            if self._destination.is_stdout:
                return
        if not self._query.is_given:
            self.state(job | {"saved": [str(path) for path in saved]})
            return
        if self._terminal.for_people:
            for path in saved:
                self._terminal.note(f"Saved {path}")
        self._query.print(selected)

    def _show(self, job: Json) -> None:
        terminal = self._terminal
        if saved := job.get("saved"):
            for path in saved:
                terminal.line(f"Saved {path}")
        elif job["output"] and has_steps(job) and job["output"]["result"] is not None:
            terminal.outline(_briefly(job["output"]["result"]))
        elif job["output"]:
            terminal.outline(_briefly(job["output"]))
        charged = job["credits"]["charged"]
        facts = [job["id"], job["capability"], job["status"], job["model"], charged and credits_text(charged)]
        terminal.line("  ".join(filter(None, facts)), style="dim")
        if job["status"] not in ENDED:
            if progress := job.get("progress"):
                terminal.line(progress["message"])
            if awaits_a_person(job):
                terminal.line(approval_needed(job))
            terminal.line(f"Follow it with: capgate job {job['id']} --wait")


def _briefly(value: Any) -> Any:
    if is_artifact(value):
        facts = [value["name"], value["media_type"], f"{value['size']:,} bytes"]
        if value.get("width"):
            facts.append(f"{value['width']}×{value['height']}")
        return {"id": value["id"], "file": ", ".join(facts), "url": value.get("url")}
    if isinstance(value, dict):
        return {name: _briefly(item) for name, item in value.items()}
    return [_briefly(item) for item in value] if isinstance(value, list) else value
