"""A capability's example speaks of pages, files and sites that a test does not have. This provides them."""

import json
import re

from capgate.capabilities.skill.saving import SAVE
from capgate.providers.sandbox.sound import sample_speech
from tests.support import media
from tests.support.loopback import reply

PAGE = b"<!doctype html><title>A page</title><article><h1>A page</h1><p>" + b"It has some words in it. " * 20
_MEDIA = dict.fromkeys(("png", "jpg", "webp"), media.image()) | {
    "wav": sample_speech("wav"),
    "mp3": sample_speech("mp3"),
}


def made_real(capability, example, tenant, receiver):
    """The example, with our own address and artifact in place of its made-up ones. Its paths and site then exist."""
    page = receiver.always("/page", reply(200, body=PAGE, content_type="text/html"))
    text = re.sub(r'"https?://[^"]*"', json.dumps(page), json.dumps(example))
    if "art_" in text:
        text = re.sub(r'"art_[^"]*"', json.dumps(tenant.upload(media.image(), "image.png")["id"]), text)
    example = json.loads(text)

    wanted = re.findall(r'"drive:([^"]*)"', text)
    if capability.startswith("drive.") and "path" in example:
        wanted.append(example["path"])
    if capability == "page.deploy" and "folder" in example:
        wanted.append(example["folder"])
    if capability == "memory.import":
        line = {"path": wanted.pop(), "text": '{"text": "A fact."}'}
        tenant.succeed("drive.upload", {"files": [line]})
    for path in wanted:
        file = path if "." in path else f"{path}/index.html"
        for content in (PAGE, PAGE + b"And more."):
            source = media.data_uri(_MEDIA.get(file.rpartition(".")[2], content))
            tenant.succeed("drive.upload", {"files": [{"path": file, "source": source}]})
        if capability == "drive.unshare":
            tenant.succeed("drive.share", {"path": file})
    if "site" in example and capability != "page.deploy":
        for version in range(example.get("version", 1)):
            tenant.succeed(
                "page.deploy", {"site": example["site"], "files": [{"path": "index.html", "text": f"{version}"}]}
            )
    if capability == "memory.delete":
        example["id"] = tenant.succeed("memory.save", {"text": "A fact."})["memory"]["id"]
    if capability.startswith("skill.") and "name" in example:
        saved = tenant.succeed("skill.save", dict(SAVE.example))
        tenant.succeed("skill.test", saved)
        tenant.succeed("skill.activate", saved)
    if "job_id" in example:
        example["job_id"] = tenant.finish("drive.upload", {"files": [{"path": "undo.txt", "text": "x"}]})["id"]
    return example
