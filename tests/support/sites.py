"""Deploying sites, and visiting them. No name is resolved: the connection goes to the gateway's loopback port."""

from urllib.parse import quote, urlsplit

import httpx

# What Chromium sends when it opens a page, and when that page loads a script.
NAVIGATION = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Sec-Fetch-Dest": "document"}
SCRIPT = {"Accept": "*/*", "Sec-Fetch-Dest": "script"}


def entries(files):
    return [{"path": path, "text": text} for path, text in files.items()]


def deploy(tenant, files, site="launch", **fields):
    """`files` is `{path: text}`. Answers the output."""
    return tenant.succeed("page.deploy", {"site": site, "files": entries(files), **fields})


def visit(gateway, address, path="", *, method="GET", headers=None, api=0, auth=None, **options):
    """`path` follows `address`, and is sent as written. Redirects are not followed, and no cookie is kept."""
    site = urlsplit(address)
    target = quote(address.partition(site.netloc)[2] + path, safe="/?&=%\\").encode()
    usual = {"Host": site.netloc, "Accept": "*/*", "Accept-Encoding": "identity"}
    request = httpx.Request(
        method, gateway.urls[api], headers=usual | (headers or {}), extensions={"target": target}, **options
    )
    return gateway.http.send(request, auth=auth)


def cookie_of(response):
    """The header that sends back the cookie that it set."""
    return {"Cookie": response.headers["set-cookie"].partition(";")[0]}
