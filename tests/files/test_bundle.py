"""What every write of files shares, seen through `drive.upload`."""

import pytest

from tests.support import media
from tests.support.archives import macos_zip, tar_gz_of, zip_of
from tests.support.loopback import reply


def upload(tenant, **input):
    return {file["path"].lstrip("/"): file["artifact"] for file in tenant.succeed("drive.upload", input)["files"]}


def test_entries_of_every_kind_are_laid_over_an_archive(gateway, tenant, receiver):
    archive = tenant.upload(macos_zip({"a.txt": "old", "图表/é.css": "p {}", "empty": ""}), "misnamed.tar")
    picture = tenant.upload(media.image(), "picture.png")
    entries = [
        {"path": "/a.txt", "text": "new\r\n"},
        {"path": "about.md", "markdown": "# About"},
        {"path": "hero.png", "source": picture["id"]},
        {"path": "inline.txt", "source": media.data_uri(b"inline", "text/plain")},
        *({"path": path, "source": receiver.serve("/large", b"large" * 500_000)} for path in ("one", "two")),
    ]
    files = upload(tenant, archive=archive["id"], files=entries)

    contents = {path: gateway.http.get(artifact["url"]).content for path, artifact in files.items()}
    assert b"<title>About</title>" in contents.pop("about.html")
    assert contents == {
        "a.txt": b"new\r\n",
        "图表/é.css": b"p {}",
        "empty": b"",
        "hero.png": media.image(),
        "inline.txt": b"inline",
        **dict.fromkeys(("one", "two"), b"large" * 500_000),
    }
    assert (files["about.html"]["media_type"], files["图表/é.css"]["media_type"]) == ("text/html", "text/css")
    assert files["hero.png"]["id"] == picture["id"]
    assert len(receiver.at("/large")) == 1


def test_a_file_that_is_held_already_takes_no_more_storage(gateway):
    tenant = gateway.tenant(storage_bytes=1000)
    first = upload(tenant, files=[{"path": path, "text": "x" * 1000} for path in ("a/logo.svg", "b/logo.svg")])
    assert first["a/logo.svg"]["id"] == first["b/logo.svg"]["id"]
    assert tenant.usage()["storage"]["used"] == 1000

    gateway.change(tenant, limits={"storage_bytes": 1001})
    assert (
        upload(tenant, files=[{"path": "c/logo.svg", "text": "x" * 1000}])["c/logo.svg"]["id"]
        == first["a/logo.svg"]["id"]
    )
    assert len(gateway.objects(tenant)) == 1


@pytest.mark.parametrize(
    ("archive", "entries", "code", "detail"),
    [
        (zip_of({"a": "", "../b": ""}), [], "invalid_input", "In the archive, '../b' has a path that is not allowed"),
        (zip_of({"a": ""}), [{"path": "a/b", "text": ""}], "invalid_input", "'a' cannot be both a file and the folder"),
        (zip_of(dict.fromkeys(map(str, range(10_001)), "")), [], "too_large", "more than the limit of 10,000 files"),
        (zip_of(dict.fromkeys(map(str, range(10_000)), "")), [{"path": "a", "text": ""}], "too_large", "10,001 files"),
        (tar_gz_of({"a": "a", "b": bytes(2 * 1024**2)}), [], "storage_exceeded", "The files need 2 MB of storage"),
        (zip_of({"a": "a"})[:-9], [], "unsupported_type", "damaged or cut short"),
    ],
    ids=["escape", "file and folder", "files in the archive", "files in all", "storage", "damage"],
)
def test_a_bad_write_is_refused_before_anything_reaches_the_store(gateway, archive, entries, code, detail):
    tenant = gateway.tenant(storage_bytes=2 * 1024**2)
    asked = {"archive": tenant.upload(archive)["id"], **({"files": entries} if entries else {})}
    error = tenant.finish("drive.upload", asked)["error"]
    assert (error["code"], detail in error["detail"]) == (code, True), error
    assert len(gateway.objects(tenant)) == 1


def test_a_source_that_fails_is_named_by_its_path(gateway, tenant, receiver):
    receiver.serve("/fine", b"fine")
    receiver.always("/gone", reply(404))
    entries = [{"path": f"docs/{name}.txt", "source": f"{receiver.url}/{name}"} for name in ("fine", "gone")]
    error = tenant.finish("drive.upload", {"files": entries})["error"]
    assert (error["code"], error["detail"].partition(":")[0]) == ("fetch_failed", "docs/gone.txt")
    assert not gateway.objects(tenant)
