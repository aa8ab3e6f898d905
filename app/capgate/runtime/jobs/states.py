"""A job's states, and the moves between them. docs/architecture.md draws them."""

from enum import StrEnum


class Status(StrEnum):
    AWAITING_APPROVAL = "awaiting_approval"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELED = "canceled"

    @property
    def is_final(self) -> bool:
        return self not in _MOVES


_MOVES = {
    Status.AWAITING_APPROVAL: {Status.QUEUED, Status.FAILED, Status.CANCELED},
    Status.QUEUED: {Status.RUNNING, Status.FAILED, Status.CANCELED},
    Status.RUNNING: {Status.SUCCEEDED, Status.FAILED, Status.CANCELED},
}


def move(present: Status, wanted: Status) -> Status:
    if wanted not in _MOVES.get(present, ()):
        raise ValueError(f"a job cannot go from {present} to {wanted}")
    return wanted
