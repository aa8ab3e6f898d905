"""capgate: one key for the work an agent cannot do alone. docs/architecture.md is the map."""

from importlib.metadata import version

__version__ = version("capgate")
