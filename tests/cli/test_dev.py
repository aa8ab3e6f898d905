"""`capgate dev`, from its first start to its last stop. A start is slow, so each test tells a longer story."""

import hashlib
import io
import os
import signal
import socket

import pytest
from PIL import Image
from standardwebhooks import Webhook

from capgate.embedded.home import free_port
from tests.cli.commands import Dev, complaint, wait_until_gone
from tests.support.client import ok
from tests.support.gateway import ALLOWED_HOST


def test_the_main_job_runs_and_is_all_there_after_a_restart(tmp_path, receiver):
    with Dev(tmp_path, environment={"CAPGATE_OUTBOUND_ALLOW": ALLOWED_HOST}) as dev:
        assert (dev.home / "env").stat().st_mode & 0o777 == 0o600
        webhook = ok(dev.owner.post("/v1/webhooks", {"url": f"{receiver.url}/hook", "events": ["job.succeeded"]}), 201)

        job = dev.agent.ended(dev.paste_curl_line())
        (image,) = job["output"]["images"]
        assert dev.paste_mcp_setting() == ["find", "run", "job"]
        assert Image.open(io.BytesIO(dev.download(image))).size == (image["width"], image["height"])
        video = dev.agent.succeed("video.generate", {"prompt": "Waves"})["video"]
        assert dev.download(video)[4:8] == b"ftyp"

        deliveries = [Webhook(webhook["secret"]).verify(d.body, d.headers) for d in receiver.wait_for("/hook", 2)]
        assert {each["data"]["capability"] for each in deliveries} == {"image.generate", "video.generate"}
        (usage,) = dev.admin.all("/v1/admin/quotas")
        assert usage["credits"]["charged"] == sum(each["data"]["credits"]["charged"] for each in deliveries) > 0
        assert usage["storage"]["used"] == image["size"] + video["size"]

        second = complaint("dev", "--home", dev.home, "--port", free_port(), environment={})
        assert f"Another capgate (process {dev.pid}) is using {dev.home}" in second
        assert (dev.home / "env").exists()

        children = dev.descendants()
        os.kill(dev.pid, signal.SIGINT)
        assert dev.wait_for_exit() == 0
        wait_until_gone(children)

    # From a shell that has loaded the env file, and on another port: links must follow.
    with Dev(tmp_path, environment=dev.env) as again:
        assert (again.agent.key, again.owner.key, again.admin.key) == (dev.agent.key, dev.owner.key, dev.admin.key)
        assert again.admin.all("/v1/admin/quotas") == [usage]
        (image,) = again.agent.job(job)["output"]["images"]
        assert image["url"].startswith(f"http://127.0.0.1:{again.port}/")
        assert hashlib.sha256(again.download(image)).hexdigest() == image["sha256"]

        children = again.descendants()
        os.kill(again.pid, signal.SIGTERM)
        assert again.wait_for_exit() == 0
        wait_until_gone(children)


def test_it_starts_with_working_keys_however_the_last_run_ended(tmp_path):
    with Dev(tmp_path) as first:
        tenant = first.agent.usage()["tenant"]
        rotated = ok(first.owner.post("/v1/keys/rotate", {"kind": "api"}))["key"]
        children = first.descendants()
        os.kill(first.pid, signal.SIGKILL)

    with Dev(tmp_path) as second:
        wait_until_gone(children)
        assert second.agent.usage()["tenant"] == tenant
        assert (second.agent.key != first.agent.key, second.owner.key) == (True, first.owner.key)
        ok(second.agent.get("/v1/usage", headers={"Authorization": f"Bearer {rotated}"}))
        assert second.admin.delete(f"/v1/admin/tenants/{tenant['id']}").is_success

        children = second.descendants()
        next(child for child, name in children.items() if name == "valkey-server").kill()
        assert second.wait_for_exit() == 1
        assert "capgate: Valkey was killed by signal 9" in second.output
        wait_until_gone(children)

    with Dev(tmp_path) as third:
        assert third.agent.usage()["tenant"]["id"] != tenant["id"]


@pytest.mark.parametrize("whose", ["API", "worker"])
def test_a_busy_port_stops_the_start(tmp_path, whose):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        busy = listener.getsockname()[1]
        port, environment = (busy, {}) if whose == "API" else (free_port(), {"CAPGATE_WORKER_PORT": str(busy)})
        said = complaint("dev", "--home", tmp_path, "--port", port, environment=environment)
    assert f"Port {busy} on 127.0.0.1 is in use" in said
    assert not (tmp_path / "postgres").exists()


def test_a_bad_setting_stops_the_start(tmp_path):
    environment = {"CAPGATE_OUTBOUND_ALLOW": "everywhere", "FAL_KEY": "a-vendor-key"}
    said = complaint("dev", "--home", tmp_path, "--port", free_port(), environment=environment)
    assert "CAPGATE_OUTBOUND_ALLOW: 'everywhere'" in said
    assert not (tmp_path / "postgres").exists()


def test_a_bad_toml_file_stops_the_start(tmp_path):
    (config := tmp_path / "capgate.toml").write_text("[providers.studio]\nkind = fal\n")
    said = complaint("dev", "--home", tmp_path, "--port", free_port(), environment={"CAPGATE_CONFIG": str(config)})
    assert f"{config} (CAPGATE_CONFIG)" in said
    assert "line 2" in said


def test_a_folder_that_cannot_be_a_home_is_refused(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "env").mkdir()
    assert "as a home: Not a directory" in complaint("dev", "--home", tmp_path / "file" / "home", environment={})
    assert "a folder named env" in complaint("dev", "--home", tmp_path, environment={})
