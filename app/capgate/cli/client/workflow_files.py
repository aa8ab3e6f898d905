"""The file inputs of a workflow. Its own schema leaves each step's input open, so they are found by the steps'."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from capgate.cli.client.errors import ClientError, Exit, Json
from capgate.cli.client.gateway import Gateway
from capgate.cli.client.local_files import holds, put_at, value_at
from capgate.cli.client.shapes import Place, Shape

_AN_INPUT = re.compile(r"\$\{\{\s*(inputs(?:\.\w+)+)\s*\}\}")


def files_in(gateway: Gateway, workflow: Json) -> Iterator[tuple[Place, str]]:
    @cache
    def shape_of(capability: str) -> Shape:
        try:
            return Shape(gateway.capability(capability)["input_schema"])
        except ClientError as error:
            if error.exit_code in (Exit.UNAVAILABLE, Exit.LIMIT):
                raise
            return Shape(None)  # the gateway will say so, with all the other faults

    for index, step in _steps(workflow):
        if isinstance(capability := step.get("capability"), str):
            for place, text, shape in shape_of(capability).strings_in(step.get("input"), ("steps", index, "input")):
                yield from _files_of(workflow, place, text, shape)


def _files_of(workflow: Json, place: Place, text: str, shape: Shape) -> Iterator[tuple[Place, str]]:
    if read := _AN_INPUT.fullmatch(text):
        among_inputs = tuple(read[1].split("."))
        value = value_at(workflow, among_inputs)
        # One file is put in the step, so that the same input can still give its name to another field.
        yield from shape.files_in(value, place if isinstance(value, str) else among_inputs)
    elif shape.is_file and "${{" not in text:
        yield place, text


def reuse_resumed(gateway: Gateway, workflow: Json, files: dict[Place, Path]) -> dict[Place, Path]:
    """Put in the resumed run's uploads of unchanged files, or their steps would be new work. Answers the others."""
    if not (files and isinstance(resumed := workflow.get("resume_from"), str)):
        return files
    earlier = gateway.job(resumed)["input"] or {}
    changed = {}
    for place, path in files.items():
        artifact_id = _counterpart(earlier, workflow, place)
        if holds(gateway, artifact_id, path):
            put_at(workflow, place, artifact_id)
        else:
            changed[place] = path
    return changed


def _counterpart(earlier: Json, workflow: Json, place: Place) -> Any:
    """Steps are matched by id, since some may have been added or moved."""
    if place[0] != "steps":
        return value_at(earlier, place)
    step_id = value_at(workflow, (*place[:2], "id"))
    return next((value_at(step, place[2:]) for _, step in _steps(earlier) if step.get("id") == step_id), None)


def _steps(workflow: Json) -> Iterator[tuple[int, Json]]:
    if isinstance(steps := workflow.get("steps"), list):
        yield from ((index, step) for index, step in enumerate(steps) if isinstance(step, dict))
