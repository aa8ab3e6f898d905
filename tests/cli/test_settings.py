import os
import re
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.infra.errors import StartupError
from capgate.infra.settings import Settings
from tests.support.needs import ROOT

REQUIRED = {
    "DATABASE_URL": "postgresql://capgate:hunter2@127.0.0.1/capgate",
    "REDIS_URL": "redis://:hunter2@127.0.0.1/0",
    "S3_BUCKET": "capgate",
    "S3_ACCESS_KEY": "access",
    "S3_SECRET_KEY": "hunter2",
    "ADMIN_TOKEN": "hunter2" * 3,
    "SECRET_KEY": "hunter2" * 5,
}
NAMES = [name.upper() for name in Settings.model_fields]


def load(**values):
    with patch.dict(os.environ, {f"CAPGATE_{name}": value for name, value in (REQUIRED | values).items()}, clear=True):
        return Settings.load()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("DATABASE_URL", "mysql://a:hunter2@db/x", "starts with postgresql://"),
        ("DATABASE_URL", "postgresql://a:hunter2/more@db/x", "percent-encode"),
        ("DATABASE_URL", " ", "is not set"),
        ("REDIS_URL", "redis://:hunter2@cache/0?colour=red", "option"),
        ("REDIS_URL", "redis://:hunter2@cache/0?socket_timeout=soon", "option"),
        ("S3_ENDPOINT", "http://my_store:9000", "host name"),
        ("S3_REGION", "-east", "pattern"),
        ("ADMIN_TOKEN", "hunter2", "at least 16"),
        ("ADMIN_TOKEN", "hunter2é" * 3, "ASCII"),
        ("SECRET_KEY", "hunter2" * 3, "at least 32"),
        ("PUBLIC_URL", "gateway.example", "starts with http://"),
        ("PUBLIC_URL", "https://a:hunter2@gateway.example", "start of every link"),
        ("OUTBOUND_ALLOW", "10.0.0.0/8,office", "'office'"),
        ("SHUTDOWN_SECONDS", "inf", "finite"),
        ("RETRY_DELAYS", "1,inf", "finite"),
        ("RETRY_DELAYS", ",", "at least 1"),
        ("MAX_UPLOAD_BYTES", "0", "greater than 0"),
        ("LOG_LEVEL", "loud", "'debug'"),
    ],
)
def test_a_bad_value_is_refused_by_name_and_no_secret_is_shown(name, value, cause):
    with pytest.raises(StartupError, match=f"CAPGATE_{name}: .*{cause}") as raised:
        load(**{name: value})
    assert "hunter2" not in str(raised.value)


def test_line_ends_and_empty_values_make_no_difference():
    as_saved = {name: f"{value}\r\n" for name, value in REQUIRED.items()}
    assert load(**as_saved, CONFIG="", WORKER_PORT="\r", RETRY_DELAYS="") == load()


@given(st.sampled_from(NAMES), st.sampled_from(["", "http://", "redis://", "~"]), st.text(st.characters(codec="utf-8")))
def test_any_value_loads_or_is_refused_by_name(name, start, text):
    refusal = None
    try:
        load(**{name: start + text.replace("\0", "")})
    except StartupError as error:
        refusal = str(error)
    assert refusal is None or f"CAPGATE_{name}: " in refusal


def test_the_docs_give_every_setting_with_its_default():
    rows = dict(re.findall(r"^\| `CAPGATE_(\w+)` \| (.+?) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE))
    assert set(rows) == {*NAMES, "CACHE_DIR"}
    assert {name for name in NAMES if rows[name] == "required"} == set(REQUIRED)
    defaults = {name: "" if rows[name] == "none" else rows[name].strip("`") for name in NAMES if name not in REQUIRED}
    assert load(**defaults) == load()
