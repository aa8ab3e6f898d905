"""Research a topic, make an image, store the files, look at the draft, and publish it. One key does it all.

    set -a; . ~/.local/share/capgate/env; set +a    # as `scripts/dev` prints it
    python examples/landing_page.py "Heat pumps"

It needs only Python's standard library.
"""

import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any

SITE = "launch"


def call(path: str, body: dict[str, Any] | None = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['CAPGATE_API_KEY']}", "Capgate-Agent": "landing-page-example"}
    request = urllib.request.Request(os.environ["CAPGATE_URL"] + path, body and json.dumps(body).encode(), headers)
    try:
        with urllib.request.urlopen(request) as response:
            return json.load(response)
    except urllib.error.HTTPError as refusal:
        sys.exit("Refused: {detail} {hint}".format_map(json.load(refusal)))


def run(capability: str, **input: Any) -> Any:
    """Every capability is called in this one way."""
    job = call(f"/v1/run/{capability}", {"input": input, "wait": 50})
    while job["finished_at"] is None:
        job = call(f"/v1/jobs/{job['id']}?wait=50")
    if job["status"] != "succeeded":
        sys.exit(f"{capability} {job['status']}: {job['error']}")
    print(f"{capability:<15} {job['credits']['charged']:>4} credits")
    return job["output"]


def plain(text: str) -> str:
    """Text from the web stays text in markdown."""
    return "".join(f"\\{letter}" if letter in "\\`*_[]<>#|&!" else letter for letter in " ".join(text.split()))


def main(topic: str) -> None:
    results = run("web.search", query=topic, count=3)["results"]
    if not results:
        sys.exit("The search found nothing.")
    article = run("web.read", url=results[0]["url"], max_chars=2000)
    excerpt = max(article["markdown"].split("\n\n"), key=len)

    (picture,) = run("image.generate", prompt=f"A wide, calm illustration: {topic}", aspect_ratio="16:9")["images"]
    (hero,) = run("image.transform", image=picture["id"], width=960, format="webp")["images"]

    sources = "\n".join(f"- [{plain(result['title'])}](<{result['url']}>)" for result in results)
    page = f"# {plain(topic)}\n\n![](hero.webp)\n\n> {plain(excerpt)}\n\n## Read more\n\n{sources}\n"
    files = [{"path": "index.html", "markdown": page}, {"path": "hero.webp", "source": hero["id"]}]
    run("drive.upload", folder=SITE, files=files)

    draft = run("page.deploy", site=SITE, folder=SITE, publish=False)
    look = run("web.screenshot", site=SITE, version=draft["version"], width=390, full_page=True)
    print("Screenshot:", look["images"][0]["url"])
    if faults := draft["warnings"] + look["problems"]:
        sys.exit(f"Not published: {faults}")
    print("Published: ", run("page.publish", site=SITE, version=draft["version"])["url"])


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "Heat pumps")
