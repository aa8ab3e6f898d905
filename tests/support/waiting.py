import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier


def eventually(check, seconds=60):
    """The first truthy value of `check()`. The limit only stops a hang; no test measures time by it."""
    give_up_at = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < give_up_at, (
            f"it never came true: {check.__code__.co_filename}:{check.__code__.co_firstlineno}"
        )
        time.sleep(0.05)
    return value


def race(count, call):
    """`call(0)` to `call(count - 1)`, all let go at the same moment."""
    start = Barrier(count)

    def on_the_signal(number):
        start.wait()
        return call(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(on_the_signal, range(count)))
