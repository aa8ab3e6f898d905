"""What can be known of docker-compose.yml with no Docker engine."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from rich.console import Console

from capgate import wiring
from capgate.embedded import programs
from capgate.embedded.child import Child
from capgate.embedded.home import free_port
from capgate.infra.settings import Settings
from capgate.providers.config.files import read_shipped
from tests.support import needs
from tests.support.gateway import clean_environment
from tests.support.needs import ROOT


@pytest.fixture
def project(tmp_path):
    """A copy, so that a developer's own .env plays no part."""
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    return tmp_path


def make_env(project):
    subprocess.run([project / "deploy/make-env"], check=True)
    lines = (project / ".env").read_text().splitlines()
    return dict(line.split("=") for line in lines if line and not line.startswith("#"))


def compose_config(project, **variables):
    command = [needs.program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=project, env=clean_environment() | variables, capture_output=True, text=True)


def services_of(project, **variables):
    done = compose_config(project, **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_secrets_are_made_once_and_kept_private(project):
    secrets = make_env(project)
    assert len(set(secrets.values())) == len(secrets)
    assert (project / ".env").stat().st_mode & 0o777 == 0o600
    before = (project / ".env").read_text()
    assert subprocess.run([project / "deploy/make-env"]).returncode == 1
    assert (project / ".env").read_text() == before


def test_no_secret_has_a_default(project):
    secrets = make_env(project)
    (project / ".env").unlink()
    for name in secrets:
        refused = compose_config(project, **secrets | {name: ""})
        assert refused.returncode != 0
        assert f"{name} is missing a value: run deploy/make-env" in refused.stderr


@pytest.mark.parametrize("process", ["serve", "worker"])
def test_each_process_gets_settings_that_load_and_the_vendors_keys(project, process, monkeypatch):
    secrets = make_env(project)
    with (project / ".env").open("a") as file:
        file.write("STUDIO_KEY=mine\nCAPGATE_RETENTION_DAYS=7\n")
    shipped = read_shipped().providers
    vendors = {each.get("api_key_env") or each["base_url_env"]: "http://127.0.0.1" for each in shipped.values()}
    environment = services_of(project, API_PORT="8100", **vendors)[process]["environment"]
    assert environment["STUDIO_KEY"] == "mine"
    assert secrets["GARAGE_ADMIN_TOKEN"] not in environment.values()

    monkeypatch.setattr("os.environ", environment | {"CAPGATE_CONFIG": str(project / "deploy/capgate.toml")})
    settings = Settings.load()
    assert (settings.public_url, settings.retention_days) == ("http://127.0.0.1:8100", 7)
    assert set(wiring.load_config(settings).providers) == {*shipped, "local"}


def test_only_the_api_is_published_and_what_stays_running_is_checked(project):
    make_env(project)
    services = services_of(project)
    assert {
        name: [port["host_ip"] for port in each["ports"]] for name, each in services.items() if "ports" in each
    } == {"serve": ["127.0.0.1"]}
    assert {name for name, each in services.items() if "healthcheck" not in each} == {"migrate", "garage-setup"}
    mounts = [mount for each in services.values() for mount in each.get("volumes", ()) if mount["type"] == "bind"]
    assert all(Path(mount["source"]).is_file() for mount in mounts)


@pytest.mark.parametrize("process", ["serve", "worker"])
def test_models_can_be_cached_though_the_root_is_read_only(project, process):
    make_env(project)
    service = services_of(project)[process]
    writable = [mount["target"] for mount in service["volumes"] if not mount.get("read_only")]
    assert (service["read_only"], writable) == (True, ["/home/capgate"])


def test_the_garage_set_up_gives_a_working_bucket_and_can_run_again(project):
    ports = {usual: free_port() for usual in ("3900", "3901", "3903")}
    config = (project / "deploy/garage.toml").read_text().replace("0.0.0.0", "127.0.0.1")
    for usual, port in ports.items():
        config = config.replace(f':{usual}"', f':{port}"')
    (project / "garage.toml").write_text(config.replace("/var/lib/garage", str(project)))
    environment = make_env(project) | {
        "GARAGE_CONFIG_FILE": str(project / "garage.toml"),
        "GARAGE_ADMIN_URL": f"http://127.0.0.1:{ports['3903']}",
        "CAPGATE_S3_BUCKET": "capgate",
    }
    s3 = boto3.Session().client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{ports['3900']}",
        region_name="garage",
        aws_access_key_id=environment["CAPGATE_S3_ACCESS_KEY"],
        aws_secret_access_key=environment["CAPGATE_S3_SECRET_KEY"],
        config=Config(s3={"addressing_style": "path"}, proxies={}),
    )
    program = programs.install(Console(file=io.StringIO())) / "garage"
    garage = Child("Garage", [program, "server"], log=project / "garage.log", environment=environment)
    set_up = [sys.executable, project / "deploy/setup_garage.py"]
    try:
        garage.wait_until(lambda: subprocess.run([program, "status"], env=environment).returncode == 0)
        subprocess.run(set_up, env=environment, check=True)
        s3.put_object(Bucket="capgate", Key="kept", Body=b"hello")
        subprocess.run(set_up, env=environment, check=True)
        assert s3.get_object(Bucket="capgate", Key="kept")["Body"].read() == b"hello"
    finally:
        garage.kill()
