"""Firecrawl's scrape. It fetches nothing, and finds a test's script by the last part of the address."""

from aiohttp import web

from tests.support.loopback import reply

KEY = "fc-simulated-key-0123456789"
MARKDOWN = "# A page\n\nAs Firecrawl read it."


def scraped(markdown=MARKDOWN, **metadata):
    facts = {"title": "A page", "statusCode": 200, **metadata}
    return reply(200, {"success": True, "data": {"markdown": markdown, "metadata": facts}})


def error(status, words, headers=None):
    return reply(status, {"success": False, "error": words}, headers=headers)


BAD_KEY = error(401, f"The key {KEY} is not valid.")
BAD_PARAMETER = error(400, "A parameter is not valid.")
NO_CREDIT = error(402, "No credit is left.")
UNSUPPORTED_SITE = error(403, "This site is not supported.")
TIMED_OUT = error(408, "The scrape timed out.")
RATE_LIMITED = error(429, "Too many requests.", {"Retry-After": "0"})
CRASHED = error(500, "Something broke.")
UNSUCCESSFUL = error(200, "The host name was not found.")


def routes(scripts):
    async def scrape(request):
        url = (await request.json())["url"]

        async def usual():
            is_ours = request.headers.get("Authorization") == f"Bearer {KEY}"
            return await (scraped(url=url, sourceURL=url) if is_ours else BAD_KEY)(request, None)

        return await scripts.find(url.rpartition("/")[2]).answer("firecrawl", "scrape", request, usual)

    return [web.post("/v2/scrape", scrape)]
