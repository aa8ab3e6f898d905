"""Local files in an input: each is uploaded, and its artifact's id takes its place."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from capgate.cli.client.errors import ClientError, Exit, Json, did_you_mean
from capgate.cli.client.gateway import Gateway, segment
from capgate.cli.client.shapes import Place
from capgate.cli.client.terminal import Terminal
from capgate.cli.client.transfers.files import upload_file
from capgate.cli.client.values import exists, standard_input

_AT_THE_GATEWAY = re.compile(r"art_[0-9a-z]+\Z|[A-Za-z][A-Za-z0-9+.-]+:")  # an id, or drive:, https:, data: …
_NO_ARTIFACT = "art_0"


@contextmanager
def local_files(named: Iterable[tuple[Place, str]], flag_at: Callable[[Place], str]) -> Iterator[dict[Place, Path]]:
    """All are found before any is sent."""
    with ExitStack() as stack:
        found = {}
        for place, word in named:
            if word == "-":
                found[place] = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "stdin"
                with standard_input(flag_at(place)) as stream, found[place].open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            elif exists(word) or not _AT_THE_GATEWAY.match(word):
                found[place] = _local(word, flag_at(place))
        yield found


def upload_into(gateway: Gateway, terminal: Terminal, given: Json, files: dict[Place, Path]) -> list[str]:
    """The new artifacts' ids. A file that is named twice is sent once."""
    ids: dict[Path, str] = {}
    try:
        for place, path in files.items():
            if path not in ids:
                ids[path] = upload_file(gateway, terminal, path)["id"]
            put_at(given, place, ids[path])
    except ClientError as error:
        if error.exit_code is not Exit.UNAVAILABLE:
            discard(gateway, list(ids.values()))
        raise
    return list(ids.values())


def discard(gateway: Gateway, artifact_ids: list[str]) -> None:
    """Uploads that no job will use. One that stays behind expires by itself."""
    with suppress(ClientError):
        for artifact_id in artifact_ids:
            gateway.request("DELETE", f"/v1/artifacts/{segment(artifact_id)}")


def reuse_uploads(gateway: Gateway, capability: str, request: Json, files: dict[Place, Path], key: str) -> bool:
    """If `key` has a job already, put that job's uploads in the request, since new ones would make it another request.

    A request that names no real artifact cannot become a job. It is refused, and the refusal names the key's job.
    """
    for place in files:
        put_at(request["input"], place, _NO_ARTIFACT)
    try:
        gateway.post(f"/v1/run/{segment(capability)}", request, idempotency_key=key)
    except ClientError as refusal:
        if refusal.code == "not_found":
            return False
        if refusal.code != "idempotency_conflict" or not (named := re.search(r"job_\w+", refusal.detail)):
            raise
        earlier = gateway.job(named[0])["input"]
        for place, path in files.items():
            if not holds(gateway, artifact_id := value_at(earlier, place), path):
                raise
            put_at(request["input"], place, artifact_id)
        return True
    return False


def holds(gateway: Gateway, artifact_id: Any, path: Path) -> bool:
    if not str(artifact_id).startswith("art_"):
        return False
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return bool(gateway.get(f"/v1/artifacts/{segment(artifact_id)}")["sha256"] == digest)
    except OSError as error:
        raise ClientError.of_file("read", path, error) from None
    except ClientError as error:
        if error.code != "not_found":
            raise
        return False


def _local(word: str, flag: str) -> Path:
    # A shell expands ~ only at the start of a word, and @ is how other tools mark a file.
    path = Path(word if exists(word) else os.path.expanduser(word.removeprefix("@")))  # noqa: PTH111
    if not word or not exists(str(path)):
        neighbours = []
        with suppress(OSError, ValueError):
            neighbours = [str(each) for each in path.parent.iterdir()]
        detail = f"{flag}: there is no file '{word[:200]}'.{did_you_mean(str(path), neighbours)}"
        hint = "Give a local file, an artifact id, a URL, or drive:/path for a file on the drive."
        raise ClientError(detail, hint=hint, exit_code=Exit.LOCAL_FILE)
    if path.is_dir():
        hint = "Name its files, or pack it as an archive. `capgate deploy` ships a folder as a site."
        raise ClientError(f"{flag}: '{word}' is a folder.", hint=hint, exit_code=Exit.LOCAL_FILE)
    return path


def value_at(value: Any, place: Place) -> Any:
    try:
        for step in place:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def put_at(given: Json, place: Place, artifact_id: str) -> None:
    value_at(given, place[:-1])[place[-1]] = artifact_id
