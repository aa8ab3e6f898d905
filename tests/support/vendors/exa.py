"""Exa's search."""

from aiohttp import web

from tests.support.loopback import reply

KEY = "simulated-exa-key-0123456789"


def result(url, title="A page", content="Its snippet.", published=None):
    highlights = {"highlights": [content]} if content else {}
    return {"id": url, "url": url, "title": title, "publishedDate": published, "author": None, **highlights}


def found(*results):
    return reply(200, {"requestId": "r-1", "results": list(results), "costDollars": {"total": 0.007}})


def error(status, tag, words):
    return reply(status, {"requestId": "r-1", "error": words, "tag": tag})


BAD_KEY = error(401, "INVALID_API_KEY", f"The key {KEY} is not valid.")
BAD_PARAMETER = error(400, "INVALID_REQUEST_BODY", "A parameter is not valid.")
NO_CREDIT = error(402, "NO_MORE_CREDITS", "No credit is left.")
NOT_IN_PLAN = error(403, "FEATURE_DISABLED", "The plan lacks this feature.")
CONTENT_POLICY = error(403, "PROHIBITED_CONTENT", "The query was flagged.")
RATE_LIMITED = error(429, "RATE_LIMITED", "Too many requests.")
CRASHED = error(500, "INTERNAL_ERROR", "Something broke.")


def routes(scripts):
    async def search(request):
        body = await request.json()

        async def usual():
            if request.headers.get("x-api-key") != KEY:
                return await BAD_KEY(request, None)
            if not 1 <= (count := body.get("numResults", 10)) <= 100:
                return await BAD_PARAMETER(request, None)
            snippet = "Its snippet." if body.get("contents", {}).get("highlights") else None
            pages = (result(f"https://site-{n}.example/page", f"Page {n}", snippet) for n in range(1, count + 1))
            return await found(*pages)(request, None)

        return await scripts.find(body["query"]).answer("exa", "search", request, usual)

    return [web.post("/search", search)]
