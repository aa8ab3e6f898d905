"""docs/backup.md, carried out."""

import io
import secrets
import subprocess

from rich.console import Console
from standardwebhooks import Webhook

from capgate.embedded import programs
from tests.support import media, sites
from tests.support.client import ok
from tests.support.gateway import query


def restored_database(gateway, services, folder):
    tools, dump, name = programs.install(Console(file=io.StringIO())), folder / "dump", f"new_{secrets.token_hex(4)}"
    source, server = gateway.environment["CAPGATE_DATABASE_URL"], services.settings()["CAPGATE_DATABASE_URL"]
    subprocess.run([tools / "pg_dump", "--format=custom", f"--file={dump}", source], check=True)
    query(server, f"CREATE DATABASE {name} TEMPLATE template0")
    url = f"{server.rpartition('/')[0]}/{name}"
    subprocess.run([tools / "pg_restore", "--no-owner", f"--dbname={url}", dump], check=True)
    return url


def test_a_backup_restored_into_empty_services_under_a_new_key_has_everything(
    launch, spare_services, script, receiver, tmp_path
):
    old = launch()
    tenant, image = old.tenant(), {"prompt": script.prompt}
    (picture,) = tenant.succeed("image.generate", image)["images"]
    tenant.succeed("drive.upload", {"files": [{"path": "a.png", "source": picture["id"]}]})
    tenant.succeed("memory.save", {"text": "Kites need wind."})
    site = sites.deploy(tenant, {"index.html": "Hello"})
    old.workers[0].kill()
    webhook = ok(tenant.post("/v1/webhooks", {"url": receiver.url + "/hook", "capabilities": ["image.*"]}), 201)
    unfinished = tenant.start("image.generate", image)
    jobs = [job["id"] for job in tenant.all("/v1/jobs")]

    keys = {"secret_key": secrets.token_hex(32), "other_secret_key": old.environment["CAPGATE_SECRET_KEY"]}
    new = launch(spare=True, database_url=restored_database(old, spare_services, tmp_path), **keys)
    for key in old.objects(tenant):
        content = old.s3().get_object(Bucket=old.environment["CAPGATE_S3_BUCKET"], Key=key)["Body"].read()
        new.s3().put_object(Bucket=new.environment["CAPGATE_S3_BUCKET"], Key=key, Body=content)

    again = tenant.on(new.url)
    assert [job["id"] for job in again.all("/v1/jobs")] == jobs
    assert again.ended(unfinished)["status"] == "succeeded"
    (delivery,) = receiver.wait_for("/hook")
    assert Webhook(webhook["secret"]).verify(delivery.body, delivery.headers)["data"]["id"] == unfinished["id"]
    assert new.http.get(picture["url"].replace(old.url, new.url)).content == media.image()
    assert again.succeed("drive.read", {"path": "a.png"})["artifact"]["id"] == picture["id"]
    assert again.succeed("memory.search", {"query": "kite"})["memories"][0]["text"] == "Kites need wind."
    assert sites.visit(new, site["url"]).text == "Hello"
    assert again.usage()["credits"]["charged"] == 20
