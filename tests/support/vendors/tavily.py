"""Tavily's search."""

from aiohttp import web

from tests.support.loopback import reply

KEY = "tvly-simulated-key-0123456789"


def result(url, title="A page", content="Its snippet.", published=None):
    date = {"published_date": published} if published else {}
    return {"url": url, "title": title, "content": content, "score": 0.8, **date}


def found(*results):
    return reply(200, {"query": "", "answer": "", "images": [], "results": list(results), "response_time": 0.4})


def error(status, words, headers=None):
    return reply(status, {"detail": {"error": words}}, headers=headers)


BAD_KEY = error(401, f"The key {KEY} is not valid.")
BAD_PARAMETER = error(400, "A parameter is not valid.")
RATE_LIMITED = error(429, "Too many requests.", {"Retry-After": "1"})
PLAN_LIMIT = error(432, "The plan's limit is reached.")
SPENDING_LIMIT = error(433, "The pay-as-you-go limit is reached.")
CRASHED = error(500, "Something broke.")


def routes(scripts):
    async def search(request):
        body = await request.json()

        async def usual():
            if request.headers.get("Authorization") != f"Bearer {KEY}":
                return await BAD_KEY(request, None)
            if not 0 <= (count := body.get("max_results", 5)) <= 20:
                return await BAD_PARAMETER(request, None)
            pages = (result(f"https://site-{n}.example/page", f"Page {n}") for n in range(1, count + 1))
            return await found(*pages)(request, None)

        return await scripts.find(body["query"]).answer("tavily", "search", request, usual)

    return [web.post("/search", search)]
