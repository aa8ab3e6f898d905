"""Files sent as data URIs cost no more storage than any others."""

from tests.support import media
from tests.support.client import refusal
from tests.support.drive import Drive

FILES = [{"path": "data/rows.csv", "source": media.data_uri(b"a,b\n" * 250, "application/octet-stream")}]


def test_they_count_once_take_their_paths_name_and_go_with_their_file(gateway, tenant):
    drive = Drive(gateway, tenant)
    for _ in range(3):
        (file,) = drive.do("upload", files=FILES)["files"]
    assert (file["artifact"]["name"], file["artifact"]["media_type"], drive.used()) == ("rows.csv", "text/csv", 1000)
    drive.do("delete", path="data")
    assert (drive.purge(), drive.used()) == (1000, 0)


def test_a_failed_write_leaves_none_of_them(gateway, tenant):
    drive = Drive(gateway, tenant)
    drive.fail("upload", "conflict", files=FILES, if_version=7)
    assert (drive.used(), tenant.all("/v1/artifacts")) == (0, [])


def test_too_many_are_refused_before_any_is_stored(gateway, tenant):
    files = [{"path": str(number), "source": "data:,x"} for number in range(10_001)]
    refusal(tenant.run("drive.upload", {"files": files}), 413, "too_large")
    assert tenant.all("/v1/jobs") == gateway.objects(tenant) == []
