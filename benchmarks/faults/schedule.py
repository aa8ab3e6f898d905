"""Which fault falls when. A run is a row of rounds, and in each, one of every group's faults falls amid its orders.

So the faults of different groups overlap, and one API process and one worker are always left alone.
"""

import random
from dataclasses import dataclass

ROUND_SECONDS = 6
ORDERS_IN_A_ROUND = 42

KILL_SERVE, PAUSE_SERVE, STOP_SERVE = "serve killed", "serve paused", "serve stopped"
KILL_WORKER, PAUSE_WORKER, STOP_WORKER = "worker killed", "worker paused", "worker stopped"
FLUSH_REDIS, RESTART_REDIS = "Redis flushed", "Redis restarted"
RESTART_POSTGRES, RESTART_S3 = "Postgres restarted", "S3 restarted"
VENDOR_OVERLOADED, VENDOR_UNREACHABLE = "vendor overloaded", "vendor unreachable"
RECEIVERS_FAIL, RECEIVERS_HANG = "receivers failing", "receivers hanging"

# Each is dealt whole in four rounds. A number says which of the two processes it is; without one, the seed does.
_GROUPS: list[list[tuple[str, int | None]]] = [
    [(KILL_SERVE, None), (PAUSE_SERVE, None), (STOP_SERVE, 0), (STOP_SERVE, 1)],
    [(KILL_WORKER, None), (PAUSE_WORKER, None), (STOP_WORKER, 0), (STOP_WORKER, 1)],
    [(FLUSH_REDIS, None), (RESTART_REDIS, None), (RESTART_POSTGRES, None), (RESTART_S3, None)],
    [(VENDOR_OVERLOADED, None), (VENDOR_UNREACHABLE, None), (RECEIVERS_FAIL, None), (RECEIVERS_HANG, None)],
]
_IN_TURN: list[tuple[str, int | None]] = [(STOP_SERVE, 0), (STOP_WORKER, 0), (STOP_SERVE, 1), (STOP_WORKER, 1)]


@dataclass(frozen=True)
class Blow:
    kind: str
    which: int
    """Of the two processes, or the two media vendors."""
    after: float
    """Seconds into its round."""
    seconds: float
    """How long an outage lasts."""


def kinds_of_fault(*, rolling: bool) -> list[str]:
    return list(dict.fromkeys(kind for group in ([_IN_TURN] if rolling else _GROUPS) for kind, _ in group))


def draw_rounds(seed: int, orders: int, *, rolling: bool) -> list[list[Blow]]:
    chance, rounds = random.Random(f"{seed} faults"), []

    def blow(kind: str, which: int | None) -> Blow:
        which = chance.randrange(2) if which is None else which
        return Blow(kind, which, after=chance.uniform(0.5, 1.8), seconds=chance.uniform(0.5, 3))

    for _ in range(max(1, round(orders / ORDERS_IN_A_ROUND / len(_IN_TURN)))):
        decks = [_IN_TURN] if rolling else [chance.sample(group, len(group)) for group in _GROUPS]
        rounds += [[blow(*card) for card in cards] for cards in zip(*decks, strict=True)]
    return rounds
