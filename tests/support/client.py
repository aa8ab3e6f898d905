"""The gateway as its users reach it."""

import httpx

from tests.support.waiting import eventually

FINAL = ("succeeded", "failed", "canceled")


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refusal(response, status, code):
    """Checks that the answer is that problem document, and gives it."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code), problem
    assert problem["request_id"] == response.headers["x-request-id"]
    assert all(problem[field] for field in ("type", "title", "detail", "hint"))
    assert isinstance(problem["retryable"], bool)
    return problem


class Client:
    """One key, on one API process."""

    def __init__(self, http: httpx.Client, url, key):
        self._http, self.url, self.key = http, url, key

    def on(self, url):
        return Client(self._http, url, self.key)

    def request(self, method, path, *, headers=None, **options):
        authorization = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        return self._http.request(method, self.url + path, headers=authorization | (headers or {}), **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, json=None, **options):
        return self.request("POST", path, json=json, **options)

    def patch(self, path, json):
        return self.request("PATCH", path, json=json)

    def delete(self, path):
        return self.request("DELETE", path)

    def run(self, capability, input, *, headers=None, **fields):
        """The raw answer."""
        return self.post(f"/v1/run/{capability}", {"input": input, **fields}, headers=headers)

    def start(self, capability, input, **fields):
        """The job, just accepted."""
        response = self.run(capability, input, **{"wait": 0, **fields})
        assert response.status_code in (200, 202), response.text
        return response.json()

    def finish(self, capability, input, **fields):
        """The job, once it has ended."""
        return self.ended(self.start(capability, input, **fields))

    def succeed(self, capability, input, **fields):
        """The job's output."""
        job = self.finish(capability, input, **fields)
        assert job["status"] == "succeeded", job["error"]
        return job["output"]

    def job(self, job, **query):
        return ok(self.get(f"/v1/jobs/{job['id']}", params=query))

    def ended(self, job):
        return eventually(lambda: (read := self.job(job, wait=20))["status"] in FINAL and read, seconds=120)

    def events(self, job):
        return self.all(f"/v1/jobs/{job['id']}/events")

    def event_types(self, job):
        return [event["type"] for event in self.events(job)]

    def wait_for_event(self, job, type):
        return eventually(lambda: next((event for event in self.events(job) if event["type"] == type), None))

    def usage(self):
        return ok(self.get("/v1/usage"))

    def upload(self, content, name="file.bin", **options):
        return ok(self.post("/v1/artifacts", content=content, params={"name": name}, **options), 201)

    def all(self, path, **query):
        """Every item of a list, page after page."""
        items, cursor = [], {}
        while True:
            page = ok(self.get(path, params={"limit": 200, **query, **cursor}))
            items += page["data"]
            if page["next_cursor"] is None:
                return items
            cursor = {"cursor": page["next_cursor"]}


class Tenant(Client):
    """Its API key; `owner` is its owner key."""

    def __init__(self, http, url, created):
        super().__init__(http, url, created["api_key"])
        self.id, self.name = created["id"], created["name"]
        self.owner = Client(http, url, created["owner_key"])
