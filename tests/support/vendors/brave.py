"""Brave's web search."""

from aiohttp import web

from tests.support.loopback import reply

KEY = "simulated-brave-key-0123456789"
FRESHNESS = ("pd", "pw", "pm", "py")


def result(url, title="A page", content="Its snippet.", published=None):
    return {"url": url, "title": title, "description": content, **({"page_age": published} if published else {})}


def found(*results, more=False):
    section = {"web": {"type": "search", "results": list(results)}} if results else {}
    return reply(200, {"type": "search", "query": {"original": "", "more_results_available": more}, **section})


def error(status, code, detail, headers=None):
    fault = {"id": "e-1", "status": status, "code": code, "detail": detail, "meta": {}}
    return reply(status, {"type": "ErrorResponse", "error": fault, "time": 1}, headers=headers)


def rate_limited(*, limit="1, 2000", remaining="0, 1500", reset="1, 900000"):
    headers = {"X-RateLimit-Limit": limit, "X-RateLimit-Remaining": remaining, "X-RateLimit-Reset": reset}
    return error(429, "RATE_LIMITED", "Too many requests for the plan.", headers)


BAD_KEY = error(422, "SUBSCRIPTION_TOKEN_INVALID", f"The token {KEY} is not valid.")
BAD_PARAMETER = error(422, "VALIDATION", "A parameter is not valid.")
NO_CREDIT = error(402, "USAGE_LIMIT_EXCEEDED", "The usage limit is reached.")
MONTH_SPENT = rate_limited(remaining="1, 0")
CRASHED = error(500, "INTERNAL", "Something broke.")


def routes(scripts):
    async def search(request):
        given = request.query
        query, count = given.get("q", ""), int(given.get("count", 20))

        async def usual():
            if request.headers.get("X-Subscription-Token") != KEY:
                return await BAD_KEY(request, None)
            fits = 0 < len(query) <= 400 and len(query.split()) <= 50 and 1 <= count <= 20
            if not fits or int(given.get("offset", 0)) > 9 or given.get("freshness", "pd") not in FRESHNESS:
                return await BAD_PARAMETER(request, None)
            snippet = "Its snippet." if given.get("text_decorations") == "false" else "Its <strong>snippet</strong>."
            pages = (result(f"https://site-{n}.example/page", f"Page {n}", snippet) for n in range(1, count + 1))
            return await found(*pages)(request, None)

        return await scripts.find(query).answer("brave", "search", request, usual)

    return [web.get("/res/v1/web/search", search)]
