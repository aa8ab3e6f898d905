"""Structured logs on standard error. Request, tenant and job ids are bound once and follow the task."""

import logging
import sys

import structlog
from structlog.typing import Processor

from capgate.infra.settings import Settings


def configure_logs(settings: Settings) -> None:
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,  # a plain traceback: local variables may hold keys
    ]
    render: Processor = (
        structlog.processors.JSONRenderer()
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
    )
    structlog.configure(
        processors=[*enrich, render],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries speak only of trouble. Below that level some of them log whole requests, keys included.
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=enrich))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("arq").setLevel(logging.ERROR)
    logging.getLogger("urllib3").setLevel(logging.ERROR)
