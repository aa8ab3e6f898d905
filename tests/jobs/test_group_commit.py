import asyncio
from types import SimpleNamespace

from capgate.infra.postgres import Database
from capgate.infra.settings import DatabaseSettings
from capgate.runtime.jobs.together import together


async def commit_together(gateway, tenant, items):
    happened = []

    async def work(rt, tx, group):
        happened.append(("tried", *group))
        for item in group:
            tx.after_commit(lambda item=item: happened.append(("told", item)))
        if "bad" in group:
            raise ValueError("refused")
        return [item.upper() for item in group]

    rt = SimpleNamespace(db=Database(DatabaseSettings(database_url=gateway.environment["CAPGATE_DATABASE_URL"])))
    try:
        results = await asyncio.gather(*(together(rt, tenant.id, work, item) for item in items), return_exceptions=True)
    finally:
        await rt.db.close()
    return results, happened


def test_a_refusal_reaches_one_caller_and_the_others_are_followed_up_once_at_the_end(gateway, tenant):
    results, happened = asyncio.run(commit_together(gateway, tenant, ["a", "b", "bad", "c"]))
    assert list(map(str, results)) == ["A", "B", "refused", "C"]
    assert [each for each in happened if each[0] == "told"] == [("told", "a"), ("told", "b"), ("told", "c")]
    assert happened.index(("told", "b")) > happened.index(("tried", "c"))
