"""A webhook as its tenant uses it. Signatures are checked by the `standardwebhooks` package, not by our code."""

import secrets

import standardwebhooks

from tests.support.client import ok
from tests.support.waiting import eventually


def verified(seen, secret):
    return standardwebhooks.Webhook(secret).verify(seen.body, seen.headers)


def settled(client, path="/v1/webhook-deliveries", **query):
    """A delivery log, oldest first, once nothing in it is pending."""
    eventually(lambda: not client.all(path, status="pending", **query))
    return client.all(path, **query)[::-1]


class Hook:
    """Registered on a path of its own at the receiver."""

    def __init__(self, client, receiver, **fields):
        self._client, self._receiver, self._inbox = client, receiver, f"/{secrets.token_hex(4)}"
        self.url = receiver.url + self._inbox
        self.created = ok(client.post("/v1/webhooks", {"url": self.url, **fields}), 201)
        self.path, self.secret = f"/v1/webhooks/{self.created['id']}", self.created["secret"]

    def answers(self, *faults):
        self._receiver.next(self._inbox, *faults)
        return self

    def always_answers(self, fault):
        self._receiver.always(self._inbox, fault)
        return self

    def ping(self):
        return ok(self._client.post(f"{self.path}/test"), 201)

    @property
    def seen(self):
        return self._receiver.at(self._inbox)

    def wait_for(self, count=1):
        return self._receiver.wait_for(self._inbox, count)

    def log(self):
        return self._client.all(f"{self.path}/deliveries")[::-1]

    def settled(self):
        return settled(self._client, f"{self.path}/deliveries")

    def events(self):
        """All that it has been sent, once nothing is pending."""
        self.settled()
        return [verified(seen, self.secret) for seen in self.seen]
