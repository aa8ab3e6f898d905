"""The one error of the client, and the exit codes by which a script tells its kinds apart."""

import difflib
import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any

Json = dict[str, Any]


class Exit(IntEnum):
    JOB_FAILED = 1
    USAGE = 2
    DENIED = 3
    NOT_FOUND = 4
    CONFLICT = 5
    LIMIT = 6
    UNAVAILABLE = 7
    AWAITING_APPROVAL = 8
    LOCAL_FILE = 9
    INTERRUPTED = 130
    CLOSED_PIPE = 141


_EXIT_BY_STATUS = {
    401: Exit.DENIED,
    402: Exit.LIMIT,
    403: Exit.DENIED,
    404: Exit.NOT_FOUND,
    409: Exit.CONFLICT,
    413: Exit.LIMIT,
    429: Exit.LIMIT,
}

# The gateway words its advice for a REST caller.
_IN_A_SHELL = [
    (r"GET /v1/capabilities/([\w.-]*\w)", r"`capgate run \1 --help`"),
    (r"GET /v1/capabilities\b", "`capgate find`"),
    (r"Send a large file to POST /v1/artifacts", "Send a large file with `capgate upload`"),
    (r"POST /v1/artifacts\b", "`capgate upload`"),
    (r" GET /v1/usage shows what is left\.", ""),
    (r"Wait for Retry-After seconds.*", "Try again later."),
    (r" \(Retry-After\)", ""),
    (r"\bIdempotency-Key\b", "--idempotency-key"),
    (r"\bmax_credits\b", "--max-credits"),
    (r"\btimeout_seconds\b", "--timeout"),
    (r"set model to '([^']+)'", r"pass --model \1"),
    (r'send it again with "resume_from": "(\w+)" in its input', r"run it again with --resume-from \1"),
    (r"without 'model'", "without --model"),
]


class ClientError(Exception):
    """Shown as a line or two on standard error, never as a traceback."""

    def __init__(
        self, detail: str, *, hint: str = "", exit_code: Exit = Exit.USAGE, problem: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.hint = hint
        self.exit_code = exit_code
        self.problem = problem or {}
        """The gateway's problem document, or a job's error."""
        self.in_doubt = False
        """Whether the request may have been carried out all the same."""

    @property
    def code(self) -> str | None:
        return self.problem.get("code")

    @classmethod
    def of_refusal(cls, status: int, problem: Json) -> "ClientError":
        exit_code = _EXIT_BY_STATUS.get(status, Exit.UNAVAILABLE if status >= 500 else Exit.USAGE)
        if problem["code"] == "max_credits_exceeded":
            exit_code = Exit.LIMIT
        hint = for_a_shell(str(problem.get("hint", "")))
        if problem["code"] == "internal":
            hint += f" The request was {problem.get('request_id')}."
        return cls(for_a_shell(str(problem["detail"])), hint=hint, exit_code=exit_code, problem=problem)

    @classmethod
    def of_file(cls, verb: str, path: object, error: OSError) -> "ClientError":
        return cls(f"Cannot {verb} '{path}': {error.strerror or error}.", exit_code=Exit.LOCAL_FILE)


def for_a_shell(advice: str) -> str:
    for pattern, replacement in _IN_A_SHELL:
        advice = re.sub(pattern, replacement, advice)
    return advice


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence with a space before it, or nothing."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f" Did you mean {nearest[0]}?" if nearest else ""
