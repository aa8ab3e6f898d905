"""The record of the last release. CI has no other commit to compare with, so the record is in the tree."""

import hashlib
import json
import shutil
from pathlib import Path

from tests.compatibility.openapi_breaks import breaks


class Release:
    def __init__(self, root=Path(__file__).parents[2]):
        self.api, self.released_api = root / "openapi/openapi.json", root / "openapi/released.json"
        self.migrations = root / "migrations/capgate_migrations/versions"
        self.released_migrations = root / "migrations/released.sha256"

    def api_breaks(self):
        return breaks(json.loads(self.released_api.read_bytes()), json.loads(self.api.read_bytes()))

    def migration_edits(self):
        now = self._digests()
        return [
            f"{name} was {'edited' if name in now else 'removed'}"
            for digest, name in map(str.split, self.released_migrations.read_text().splitlines())
            if now.get(name) != digest
        ]

    def record(self):
        """Gives the breaks that the new record accepts."""
        accepted = self.api_breaks() + self.migration_edits() if self.released_api.exists() else []
        shutil.copyfile(self.api, self.released_api)
        self.released_migrations.write_text("".join(f"{digest}  {name}\n" for name, digest in self._digests().items()))
        return accepted

    def _digests(self):
        """The line ends that a checkout chose are no edit."""
        return {
            path.name: hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
            for path in sorted(self.migrations.glob("*.py"))
        }


if __name__ == "__main__":
    for each in Release().record():
        print(f"Accepted a break: {each}")
    print("Wrote openapi/released.json and migrations/released.sha256.")
