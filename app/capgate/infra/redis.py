"""Redis: the client, Lua scripts, and wake-ups between processes. Nothing kept here is the only copy."""

import asyncio
import hashlib
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import hiredis
import structlog
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import NoScriptError, ResponseError

from capgate.infra.batches import Batches
from capgate.infra.errors import RedisUnavailable
from capgate.infra.settings import Settings

log = structlog.get_logger()

CHANNEL = "capgate:wake"
TIMEOUT_SECONDS = 2


def connect(settings: Settings) -> Redis:
    pool = BlockingConnectionPool.from_url(
        settings.redis_url.get_secret_value(),
        max_connections=64,
        timeout=TIMEOUT_SECONDS,
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        socket_keepalive=True,
    )
    return Redis.from_pool(pool)


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (RedisError, OSError) as error:
        raise RedisUnavailable from error


class Script:
    def __init__(self, lua: str) -> None:
        self.lua, self.sha = lua, hashlib.sha1(lua.encode(), usedforsecurity=False).hexdigest()


class _Call(NamedTuple):
    script: Script
    words: tuple[str | int, ...]
    made_at: float


class Scripts:
    """Runs scripts. Those that are called at about the same time share a round trip."""

    def __init__(self, redis: Redis) -> None:
        self._pool, self._batches = redis.connection_pool, Batches()

    async def run(self, script: Script, keys: Sequence[str], arguments: Sequence[str | int]) -> Any:
        call = _Call(script, (len(keys), *keys, *arguments), time.monotonic())
        return await self._batches.join(None, call, self._run_all)

    async def _run_all(self, calls: list[_Call]) -> list[Any]:
        if time.monotonic() - calls[-1].made_at > 2 * TIMEOUT_SECONDS:
            raise RedisUnavailable  # or a silent Redis would let the line grow for ever
        with reaching_redis():
            answers = await self._send([("EVALSHA", call.script.sha, *call.words) for call in calls])
            if unknown := [place for place, answer in enumerate(answers) if isinstance(answer, NoScriptError)]:
                again = await self._send([("EVAL", calls[place].script.lua, *calls[place].words) for place in unknown])
                for place, answer in zip(unknown, again, strict=True):
                    answers[place] = answer
        return [RedisUnavailable() if isinstance(answer, ResponseError) else answer for answer in answers]

    async def _send(self, commands: list[Any]) -> list[Any]:
        """As the client's pipeline does, but that packs each command in Python."""
        connection, answers = await self._pool.get_connection(), []
        try:
            await connection.send_packed_command(b"".join(map(hiredis.pack_command, commands)))
            for _ in commands:
                try:
                    answers.append(await connection.read_response())
                except ResponseError as refusal:
                    answers.append(refusal)
        except BaseException:
            await connection.disconnect(nowait=True)  # answers are still to come on it
            raise
        finally:
            await self._pool.release(connection)
        return answers


class Watch:
    """Remembers a wake-up that comes between two waits. Open it before reading the state it is about."""

    def __init__(self) -> None:
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()
        self._woken.clear()


class Signals:
    """Wake-ups by topic, over one subscription per process. One may be lost, so every wait has a time limit."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)
        self._sender = secrets.token_hex(6)
        self._subscribed = False

    @property
    def patience(self) -> float:
        """How long a waiter may go without looking for itself."""
        return 5 if self._subscribed else 0.5

    @contextmanager
    def watch(self, *topics: str) -> Iterator[Watch]:
        watch = Watch()
        for topic in topics:
            self._watches[topic].add(watch)
        try:
            yield watch
        finally:
            for topic in topics:
                self._watches[topic].discard(watch)
                if not self._watches[topic]:
                    del self._watches[topic]

    async def announce(self, *topics: str) -> None:
        for topic in topics:
            self._wake(topic)
        with reaching_redis():
            await self._redis.publish(CHANNEL, "\n".join((self._sender, *topics)))

    def wake_all(self) -> None:
        for topic in self._watches:
            self._wake(topic)

    async def listen(self) -> None:
        """Pass on other processes' announcements, for as long as this one lives."""
        while True:
            try:
                await self._relay()
            except (RedisError, OSError) as error:
                if self._subscribed:
                    log.warning("lost Redis; waiters poll until it returns", reason=str(error))
                    self._subscribed = False
                    self.wake_all()
                await asyncio.sleep(0.5)

    async def _relay(self) -> None:
        async with self._redis.pubsub() as subscription:
            await subscription.subscribe(CHANNEL)
            self._subscribed = True
            self.wake_all()
            while True:
                message = await subscription.get_message(timeout=10)
                if message is None:
                    await subscription.ping()  # so that a dead connection comes to light
                elif message["type"] == "message":
                    sender, *topics = message["data"].decode().split("\n")
                    for topic in topics if sender != self._sender else ():
                        self._wake(topic)

    def _wake(self, topic: str) -> None:
        for watch in self._watches.get(topic, ()):
            watch.wake()
