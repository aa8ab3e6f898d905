"""The production processes. Workers and migrations depend on this package, so they are started by name."""

import asyncio
import importlib
import math
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress

import structlog
import uvloop
from asyncpg import PostgresError
from sqlalchemy.exc import DBAPIError

from capgate import wiring
from capgate.infra import ports
from capgate.infra.errors import DatabaseUnavailable, StartupError
from capgate.infra.logs import configure_logs
from capgate.infra.metrics import SHARED_FOLDER_VARIABLE
from capgate.infra.postgres import SCHEMA_REVISION
from capgate.infra.settings import DatabaseSettings, Settings

log = structlog.get_logger()


def migrate() -> None:
    from alembic import command, config, util

    DatabaseSettings.load()
    alembic = config.Config()
    alembic.set_main_option("script_location", "capgate_migrations:.")
    try:
        command.upgrade(alembic, "head")
    except DatabaseUnavailable as error:
        raise wiring.unreachable_database(error) from None
    except (DBAPIError, PostgresError) as error:
        raise StartupError(f"Postgres refused the migration, and nothing was changed: {_words_of(error)}") from None
    except util.CommandError as error:
        raise StartupError(f"{error}. Was this database migrated by a newer capgate, or by another program?") from None
    print(f"The database is at revision {SCHEMA_REVISION}.")


def serve(host: str, port: int, workers: int) -> None:
    import uvicorn
    from uvicorn.supervisors import Multiprocess

    settings = _checked_settings()
    ports.listen(host, port).close()
    log.info("serving", host=host, port=port, workers=workers)
    # After a clean stop uvicorn raises the signal again, which a supervisor would take for a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if workers > 1 and SHARED_FOLDER_VARIABLE not in os.environ:
            os.environ[SHARED_FOLDER_VARIABLE] = stack.enter_context(tempfile.TemporaryDirectory(prefix="capgate-"))
        config = uvicorn.Config(
            "capgate.api.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,  # longer than load balancers keep theirs, or they would reuse a closed one
            timeout_graceful_shutdown=math.ceil(settings.shutdown_seconds),
            timeout_worker_healthcheck=60,
        )
        doors = ports.doors(config.bind_socket())
        if workers > 1:
            Multiprocess(config, doors).run()
        else:
            config.load_app()  # before uvicorn takes over the signals, so that one can cut the import short
            uvicorn.Server(config).run(doors)


def worker() -> None:
    uvloop.run(importlib.import_module("capgate_workers.main").run(_checked_settings()))


def _checked_settings() -> Settings:
    settings = Settings.load()
    wiring.load_config(settings)
    asyncio.run(check_database(settings))
    configure_logs(settings)
    return settings


async def check_database(settings: DatabaseSettings) -> None:
    try:
        await wiring.check_schema(settings)
    except (DBAPIError, PostgresError) as error:  # a role without rights, or a parameter that the server does not know
        raise StartupError(f"Cannot use Postgres: {_words_of(error)}. Check CAPGATE_DATABASE_URL.") from None


def _words_of(error: Exception) -> str:
    return str(getattr(error, "orig", error))
