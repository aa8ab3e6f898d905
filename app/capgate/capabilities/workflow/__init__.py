"""`workflow.run`: a chain of capabilities, stated once. It only schedules; each step is an ordinary child job."""

from capgate.capabilities.workflow.capability import FEATURE, RUN

__all__ = ["FEATURE", "RUN"]
