"""capgate as its users install it, away from the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pytest

from tests.cli.commands import Dev
from tests.support import needs
from tests.support.console import Console, words_of
from tests.support.needs import ROOT
from tests.support.sites import deploy

pytestmark = pytest.mark.timeout(900)


def uv(*arguments, cwd):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], cwd=cwd, check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--out-dir", folder, ROOT, cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture
def git_url():
    needs.program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    return f"git+{ROOT.as_uri()}@{commit}"


def test_the_wheel_holds_every_file_of_the_three_packages(wheel):
    sources = {
        file.relative_to(ROOT / folder).as_posix()
        for folder in ("app", "workers", "migrations")
        for file in (ROOT / folder).glob("capgate*/**/*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {".toml", ".mp4", ".mako"} <= {Path(name).suffix for name in sources}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    uv("venv", "--python", sys.executable, ".", cwd=(folder := tmp_path_factory.mktemp("venv")))
    return folder


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_capgate_makes_an_image_serves_the_console_and_publishes_a_page(
    source, venv, request, tmp_path, monkeypatch
):
    anew = ("--reinstall-package", "capgate", "--constraint", ROOT / "constraints.txt")
    uv("pip", "install", "--python", venv, *anew, request.getfixturevalue(source), cwd=tmp_path)
    monkeypatch.chdir(tmp_path)
    with Dev(tmp_path, program=[venv / "bin/capgate"]) as dev:
        (image,) = dev.agent.ended(dev.paste_curl_line())["output"]["images"]
        assert dev.download(image).startswith(b"\x89PNG")

        url, site = dev.env["CAPGATE_URL"], deploy(dev.agent, {"index.html": "<h1>Installed</h1>"})
        assert "Installed" in dev.http.get(url, headers={"Host": urlsplit(site["url"]).netloc}).text
        page = Console(url, dev.owner.key).page("/jobs")
        assert "page.deploy" in words_of(page)
        stylesheet = page.xpath("//link[@rel='stylesheet']/@href")[0]
        assert dev.http.get(urljoin(url, stylesheet)).headers["content-type"].startswith("text/css")
