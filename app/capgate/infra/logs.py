"""Structured logs on standard error. Request, tenant and job ids are bound once and follow the task."""

import json
import logging
import re
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from capgate.infra.ids import KEY_PATTERN
from capgate.infra.settings import Settings


def configure_logs(settings: Settings) -> None:
    enrich: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,  # a plain traceback: local variables may hold keys
    ]
    as_json = json.JSONEncoder(default=repr).encode
    write: Processor = (
        (lambda _logger, _level, event: as_json(event))
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
    )
    keys = re.compile(f"{KEY_PATTERN}|{re.escape(settings.admin_token.get_secret_value())}")

    def render(logger: WrappedLogger, level: str, event: EventDict) -> str:
        # We log no key, but a caller may paste one into something that we do log, such as a path.
        return keys.sub("[key]", str(write(logger, level, event)))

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
