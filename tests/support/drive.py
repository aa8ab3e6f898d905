"""A tenant's drive, in few words."""

import json

from tests.support.client import ok


class Drive:
    def __init__(self, gateway, tenant):
        self.gateway, self.tenant = gateway, tenant

    def job(self, verb, **input):
        return self.tenant.finish(f"drive.{verb}", input, wait=50)

    def do(self, verb, **input):
        job = self.job(verb, **input)
        assert job["status"] == "succeeded", job["error"]
        return job["output"]

    def fail(self, verb, code, **input):
        """Checks that the job fails with that code and leaves nothing to undo. Gives the error's detail."""
        job = self.job(verb, **input)
        assert (job["status"], job["error"] and job["error"]["code"]) == ("failed", code), job
        assert (job["undoable"], self.inverse(job)) == (False, None)
        return job["error"]["detail"]

    def put(self, texts, **input):
        return self.do("upload", files=entries(texts), **input)["files"]

    def text(self, path, **input):
        return self.do("read", path=path, **input)["text"]

    def versions(self, path):
        return [each["version"] for each in self.do("versions", path=path)["versions"]]

    def pages(self, **input):
        page = self.do("list", **input)
        yield page
        while page["next_cursor"]:
            yield (page := self.do("list", **input, cursor=page["next_cursor"]))

    def tree(self):
        """The version of every file."""
        return {file["path"]: file["version"] for page in self.pages(recursive=True) for file in page["files"]}

    def used(self):
        return self.tenant.usage()["storage"]["used"]

    def purge(self):
        return ok(self.tenant.owner.post("/v1/storage/purge"))["freed_bytes"]

    def inverse(self, job):
        ((stored,),) = self.gateway.sql("SELECT inverse FROM jobs WHERE id = $1", job["id"])
        return stored and json.loads(stored)

    def age(self, table, column, days):
        statement = f"UPDATE {table} SET {column} = {column} - make_interval(days => $2) WHERE tenant_id = $1"
        self.gateway.sql(statement, self.tenant.id, days)

    def seed(self, count, path):
        """Rows for many files, with no bytes behind them. `path` is SQL, in which `n` counts from 1."""
        self.gateway.sql(_SEED.format(path=path), self.tenant.id, count)


def entries(texts):
    return [{"path": path, "text": text} for path, text in texts.items()]


_SEED = """
WITH new AS (
    SELECT {path} AS path, 'art_' || left(md5(random()::text), 30) AS id FROM generate_series(1, $2::int) n
), bytes AS (
    INSERT INTO artifacts (tenant_id, id, name, media_type, size, sha256, actor, created_at, expires_at, holds)
    SELECT $1::text, id, 'seeded.txt', 'text/plain', 0, md5(id), 'api_key', now(), now(), 1 FROM new
), versions AS (
    INSERT INTO drive_versions (tenant_id, path, version, artifact_id, job_id, created_at)
    SELECT $1::text, path, 1, id, 'job_seeded', now() FROM new
), counters AS (
    INSERT INTO drive_counters (tenant_id, path, version) SELECT $1::text, path, 1 FROM new
)
INSERT INTO drive_files (tenant_id, path, version, artifact_id, updated_at) SELECT $1::text, path, 1, id, now() FROM new
"""
