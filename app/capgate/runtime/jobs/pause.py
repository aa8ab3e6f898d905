class Pause(Exception):
    """Ends this step. The job holds no worker until the next one."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class WaitForChildren(Exception):
    """Ends a parent's step. Its next one comes when a child has news, or after `seconds`."""

    def __init__(self, seconds: float | None = None) -> None:
        self.seconds = seconds


class WaitInLine(Pause):
    """A pause through which the job keeps its place in a provider's line."""
