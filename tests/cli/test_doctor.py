import re

import pytest

from tests.cli.commands import capgate, complaint, dead_port, with_password, with_port
from tests.support.client import ok


def faults(environment):
    return dict(re.findall(r"^FAULT (.+?)  +(.*)$", complaint("doctor", environment=environment), re.MULTILINE))


@pytest.fixture
def environment(launch):
    return launch(apis=0, workers=0).environment


def test_a_healthy_gateway_passes_with_notes_on_what_is_likely_a_mistake(environment):
    variables = {"CAPGATE_PUBLIC_ULR": "x", "CAPGATE_CONFIG": "", "CAPGATE_AGENT": "the client's"}
    done = capgate("doctor", environment=environment | variables)
    assert "CAPGATE_AGENT" not in done.stdout
    assert done.returncode == 0, done.stdout
    passed = re.findall(r"^ok +(.+?)  ", done.stdout, re.MULTILINE)
    assert {"Settings", "Postgres", "Redis", "S3", "Secret key", "Workers"} <= set(passed)
    assert re.search(r"CAPGATE_PUBLIC_ULR is not a setting.*PUBLIC_URL", done.stdout)
    assert re.search(r"video.generate +has no model. Set FAL_KEY", done.stdout)


def test_with_no_settings_it_lists_them_and_says_where_to_get_them():
    said = complaint("doctor", environment={})
    assert "CAPGATE_DATABASE_URL: is not set" in said
    assert "`capgate services`" in said


def test_services_that_do_not_answer_are_each_named(environment):
    with dead_port() as port:
        names = ("CAPGATE_DATABASE_URL", "CAPGATE_REDIS_URL", "CAPGATE_S3_ENDPOINT")
        found = faults(environment | {name: with_port(environment[name], port) for name in names})
    assert set(found) == {"Postgres", "Redis", "S3"}
    assert all(str(port) in words and "Check" in words for words in found.values())


def test_wrong_passwords_are_each_named_and_not_shown(environment):
    wrong = {
        name: with_password(environment[name], "hunter2") for name in ("CAPGATE_DATABASE_URL", "CAPGATE_REDIS_URL")
    }
    found = faults(environment | wrong | {"CAPGATE_S3_SECRET_KEY": "hunter2"})
    assert re.search("password.*Check CAPGATE_DATABASE_URL", found["Postgres"])
    assert re.search("password.*Check CAPGATE_REDIS_URL", found["Redis"])
    assert re.search("403.*Check the CAPGATE_S3_ settings", found["S3"])


def test_a_missing_bucket_and_an_unknown_database_option_are_named(environment):
    url = environment["CAPGATE_DATABASE_URL"] + "?sslmod=require"
    found = faults(environment | {"CAPGATE_S3_BUCKET": "no-such-bucket", "CAPGATE_DATABASE_URL": url})
    assert "that the bucket exists" in found["S3"]
    assert "sslmod" in found["Postgres"]


def test_a_provider_without_its_key_is_named(environment, tmp_path):
    (config := tmp_path / "capgate.toml").write_text('[providers.mine]\nkind = "fal"\napi_key_env = "MY_FAL"\n')
    assert "set the variable MY_FAL" in faults(environment | {"CAPGATE_CONFIG": str(config)})["Providers"]


def test_a_changed_secret_key_and_a_lack_of_workers_are_found(launch, script):
    gateway = launch(workers=0)
    tenant = gateway.tenant()
    ok(tenant.owner.get("/v1/webhook-secret"))
    tenant.start("image.generate", {"prompt": script.prompt})
    gateway.sql("UPDATE jobs SET due_at = now() - interval '2 minutes'")
    found = faults(gateway.environment | {"CAPGATE_SECRET_KEY": "another" * 6})
    assert set(found) == {"Secret key", "Workers"}
    assert "Put back the earlier CAPGATE_SECRET_KEY" in found["Secret key"]
    assert "`capgate worker`" in found["Workers"]
