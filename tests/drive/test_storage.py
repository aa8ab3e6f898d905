from tests.support.client import ok, refusal
from tests.support.drive import Drive, entries
from tests.support.waiting import eventually


def test_each_stored_byte_counts_once(drive, tenant):
    artifact = tenant.upload(b"x" * 100, "a.txt")
    drive.do("upload", files=[{"path": path, "source": artifact["id"]} for path in ("a.txt", "b.txt")])
    drive.do("upload", files=[{"path": "c.txt", "source": "drive:/a.txt"}, {"path": "d/a.txt", "text": "x" * 100}])
    drive.do("move", path="a.txt", to="e.txt")
    drive.do("restore", path="a.txt")
    assert drive.used() == 100


def test_a_held_artifact_neither_expires_nor_can_be_deleted(drive, tenant):
    address = f"/v1/artifacts/{tenant.upload(b'bytes')['id']}"
    (file,) = drive.do("upload", files=[{"path": "a", "source": address.rpartition("/")[2]}])["files"]
    assert file["artifact"]["expires_at"] is ok(tenant.get(address))["expires_at"] is None
    drive.do("delete", path="a")
    refusal(tenant.delete(address), 409, "conflict")
    assert drive.purge() == 0  # it has its own 30 days still
    assert ok(tenant.get(address))["expires_at"]
    ok(tenant.delete(address), 204)


def test_an_upload_past_the_storage_limit_changes_nothing(gateway):
    drive = Drive(gateway, gateway.tenant(storage_bytes=10))
    drive.put({"a": "123456"})
    drive.fail("upload", "storage_exceeded", files=entries({"a": "654321"}))
    drive.do("move", path="a", to="b")
    assert (drive.tree(), drive.used()) == ({"b": 1}, 6)


def test_the_owner_purges_history_and_with_it_undo(drive, tenant, gateway):
    drive.put({"a": "old", "b": "deleted", "c": "pinned"})
    url = drive.do("share", path="c")["url"]
    job = drive.job("upload", files=entries({"a": "new", "c": "new"}))
    drive.do("delete", path="b")
    refusal(tenant.post("/v1/storage/purge"), 403, "forbidden")

    assert drive.purge() == len("old") + len("deleted")
    assert (drive.versions("a"), gateway.http.get(url).text) == ([2], "pinned")
    assert (job["undoable"], tenant.job(job)["undoable"], drive.inverse(job)) == (True, False, None)
    drive.fail("restore", "not_found", path="b")
    drive.do("unshare", path="c")
    assert drive.purge() == len("pinned")
    eventually(lambda: len(gateway.objects(tenant)) == 2)


def test_old_versions_expire_unless_a_share_pins_them(drive):
    drive.put({"a": "1", "pinned": "22", "young": "4444"})
    drive.do("share", path="pinned")
    drive.put({"a": "", "pinned": ""})
    drive.age("drive_versions", "replaced_at", days=2)
    drive.put({"young": ""})
    drive.age("drive_versions", "replaced_at", days=29)
    eventually(lambda: drive.used() == 6)
    assert [drive.versions(path) for path in ("a", "pinned", "young")] == [[2], [2, 1], [2, 1]]

    drive.do("unshare", path="pinned")
    drive.age("drive_shares", "unshared_at", days=31)
    eventually(lambda: drive.used() == 4)
