"""The production processes. Workers and migrations depend on this package, so they are started by name."""

import asyncio
import importlib
import os
import tempfile
from contextlib import ExitStack

import structlog
import uvloop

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
    from sqlalchemy.exc import DBAPIError

    DatabaseSettings.load()
    alembic = config.Config()
    alembic.set_main_option("script_location", "capgate_migrations:.")
    try:
        command.upgrade(alembic, "head")
    except DatabaseUnavailable as error:
        raise wiring.unreachable_database(error) from None
    except DBAPIError as error:
        raise StartupError(f"Postgres refused the migration, and nothing was changed: {error.orig}") from None
    except util.CommandError as error:
        raise StartupError(f"{error}. Was this database migrated by a newer capgate, or by another program?") from None
    print(f"The database is at revision {SCHEMA_REVISION}.")


def serve(host: str, port: int, workers: int) -> None:
    import uvicorn

    settings = _checked_settings()
    ports.listen(host, port).close()
    log.info("serving", host=host, port=port, workers=workers)
    with ExitStack() as stack:
        if workers > 1 and SHARED_FOLDER_VARIABLE not in os.environ:
            os.environ[SHARED_FOLDER_VARIABLE] = stack.enter_context(tempfile.TemporaryDirectory(prefix="capgate-"))
        uvicorn.run(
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
            timeout_graceful_shutdown=int(settings.shutdown_seconds),
            timeout_worker_healthcheck=60,
        )


def worker() -> None:
    uvloop.run(importlib.import_module("capgate_workers.main").run(_checked_settings()))


def _checked_settings() -> Settings:
    settings = Settings.load()
    wiring.load_config(settings)
    asyncio.run(wiring.check_schema(settings))
    configure_logs(settings)
    return settings
