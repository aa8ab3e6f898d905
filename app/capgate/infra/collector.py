"""The garbage collector. A server's modules and schemas last as long as it does, so it need never look at them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting() -> Iterator[None]:
    """For start-up, a third of whose time would go on collections that find nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(5000)  # above what the requests in hand hold, most of which is freed without it
        gc.enable()
