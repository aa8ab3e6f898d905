"""Receivers that hang, and parts of the gateway that die."""

import json

from capgate.runtime.webhooks.courier import TASKS_PER_ENDPOINT, TASKS_PER_TENANT
from tests.support.loopback import Gate
from tests.support.waiting import eventually
from tests.support.webhooks import Hook


def test_hanging_receivers_take_only_their_share_and_delay_nobody_else(launch, script, receiver):
    gateway = launch(webhook_timeout_seconds=600, worker_deliveries=TASKS_PER_TENANT + 1, worker_starts=1)
    stuck, other, gate = gateway.tenant(), gateway.tenant(), Gate()

    def hanging(deliveries):
        hook = Hook(stuck, receiver, events=["usage.*"]).always_answers(gate)
        for _ in range(deliveries):
            hook.ping()
        return hook

    def someone_else_is_served(client):
        hook = Hook(client, receiver, events=["job.*"])
        client.succeed("image.generate", {"prompt": script.prompt})
        assert len(hook.events()) == 1
        client.delete(hook.path)

    first = hanging(20)
    first.wait_for(TASKS_PER_ENDPOINT)
    someone_else_is_served(stuck)
    assert len(first.seen) == TASKS_PER_ENDPOINT

    hooks = [first, *(hanging(TASKS_PER_ENDPOINT) for _ in range(5))]
    eventually(lambda: sum(len(hook.seen) for hook in hooks) >= TASKS_PER_TENANT)
    someone_else_is_served(other)
    assert sum(len(hook.seen) for hook in hooks) == TASKS_PER_TENANT

    gate.open()
    assert [len(hook.events()) for hook in hooks] == [20] + [TASKS_PER_ENDPOINT] * 5


def test_a_delivery_outlives_a_redis_flush_a_killed_worker_and_a_timeout(launch, receiver):
    gateway = launch(workers=0, webhook_timeout_seconds=3)
    killed_during, never_answered = Gate(), Gate()
    tenant = gateway.tenant()
    hook = Hook(tenant, receiver).answers(killed_during, never_answered)
    delivery = hook.ping()
    (message,) = gateway.redis.keys("arq:job:*")
    assert json.loads(gateway.redis.get(message))["a"] == [tenant.id, hook.created["id"], delivery["id"]]

    gateway.redis.flushdb()
    worker = gateway.start_worker()
    killed_during.wait_until_reached()
    worker.kill()
    gateway.start_worker()
    (delivery,) = hook.settled()
    assert delivery["status"] == "succeeded"
    assert "no answer came in time" in delivery["attempts"][0]["error"]
    assert len(hook.events()) >= 3
    assert len({(seen.headers["webhook-id"], seen.body) for seen in hook.seen}) == 1
