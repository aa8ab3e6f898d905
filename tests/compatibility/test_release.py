import json
import shutil

import pytest

from tests.compatibility.release import Release
from tests.support.needs import ROOT


def test_the_api_breaks_no_client_of_the_last_release():
    found = Release().api_breaks()
    assert not found, "\n".join(["Keep what was released, and add beside it:", *found])


def test_no_released_migration_was_changed():
    found = Release().migration_edits()
    assert not found, "\n".join(["Databases have already run these, so add a new migration instead:", *found])


@pytest.fixture
def release(tmp_path):
    """A copy of this tree, just released."""
    for folder in ("openapi", "migrations"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("released.*"))
    release = Release(tmp_path)
    release.record()
    return release


def test_a_break_deep_in_our_own_document_is_found_until_the_next_release(release):
    document = json.loads(release.api.read_bytes())
    del document["components"]["schemas"]["ImageGenerateInput"]["properties"]["prompt"]
    release.api.write_text(json.dumps(document))
    assert "POST /v1/run/image.generate body.input.prompt was removed" in release.record()
    assert not release.api_breaks()


def test_a_migration_that_is_edited_or_renamed_is_found(release):
    first, second, *_ = sorted(release.migrations.glob("*.py"))
    first.write_text(first.read_text() + "# an afterthought\n")
    second.rename(second.with_name("0002_other.py"))
    assert release.migration_edits() == [f"{first.name} was edited", f"{second.name} was removed"]


def test_a_new_migration_and_other_line_ends_are_no_edit(release):
    first = min(release.migrations.glob("*.py"))
    first.write_text(first.read_text(), newline="\r\n")
    (release.migrations / "9999_next.py").write_text("revision = '9999'\n")
    assert not release.migration_edits()
