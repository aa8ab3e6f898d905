import asyncio
import re
from contextlib import suppress
from pathlib import Path

import pytest

import capgate
from capgate.infra.old_python import mend_timeouts


async def cancelled_once():
    asyncio.current_task().cancel()
    with suppress(asyncio.CancelledError):
        await asyncio.sleep(1)


async def wait_too_long(*, cancel):
    await cancelled_once()
    async with asyncio.timeout(0):
        if cancel:
            asyncio.current_task().cancel()
        await asyncio.Event().wait()


@pytest.mark.parametrize(("cancel", "error"), [(False, TimeoutError), (True, asyncio.CancelledError)])
def test_in_a_task_that_was_cancelled_before_a_timeout_and_a_cancel_are_told_apart(cancel, error):
    mend_timeouts()
    with pytest.raises(error):
        asyncio.run(wait_too_long(cancel=cancel))


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5 may end `(?:…)*+` in the wrong place (CPython's gh-106052). Write `(?>(?:…)*)`."""
    possessive_group = re.compile(r"\(\?:.*(?<!\\)\)[*+?]\+")
    sources = Path(capgate.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if possessive_group.search(path.read_text())] == []
