"""Two SearXNG instances, at /searxng and /backup."""

from aiohttp import web

from tests.support.loopback import reply


def result(url, title="A page", content="Its snippet.", published=None):
    return {
        "url": url,
        "title": title,
        "content": content,
        "publishedDate": published,
        "engines": ["brave"],
        "score": 1.0,
    }


def found(*results, unresponsive=()):
    lists = {name: [] for name in ("answers", "corrections", "infoboxes", "suggestions")}
    return reply(200, {"query": "", "results": list(results), "unresponsive_engines": list(unresponsive), **lists})


TEN_PAGES = found(*(result(f"https://site-{number}.example/page", f"Page {number}") for number in range(1, 11)))
JSON_IS_OFF = reply(403, body=b"<h1>Forbidden</h1>", content_type="text/html")
LIMITER = reply(429, body=b"Too Many Requests", content_type="text/plain")
ENGINES_BLOCKED = found(unresponsive=[["google", "CAPTCHA"], ["brave", "too many requests"]])
BAD_PARAMETER = reply(400, {"error": "Invalid value for time_range"})
CRASHED = reply(500, {"error": "search error"})


def routes(scripts):
    async def search(request):
        query = request.query.get("q", "")

        async def usual():
            if request.query.get("format") != "json":
                return web.Response(text="<html></html>", content_type="text/html")
            if any(word.startswith("!!") for word in query.split()):
                return web.Response(status=302, headers={"Location": f"{request.url.origin()}/outside"})
            return await (TEN_PAGES if request.query.get("pageno", "1") == "1" else found())(request, None)

        return await scripts.find(query).answer(request.match_info["instance"], "search", request, usual)

    return [web.get("/{instance:searxng|backup}/search", search)]
