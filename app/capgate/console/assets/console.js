// Every page works without this. It keeps live parts fresh, asks before what cannot be taken back, and copies.

const EVERY_MS = 2000;

// A part with an id and data-live is replaced when the page, fetched again, has it otherwise. Only pages with
// data-live="on" somewhere are fetched again.
const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, contentOf(part)]));

// Links to files are signed anew for each answer. That is no change, and must not load every image again.
function contentOf(part) {
  return part.outerHTML.replace(/\?expires=\d+&amp;signature=[\w-]+/g, "");
}

async function refresh() {
  const answer = await fetch(location.href, { redirect: "manual" });
  if (!answer.ok) return;
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next || contentOf(next) === served.get(part.id) || isInUse(part)) continue;
    served.set(part.id, contentOf(next));
    const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
    part.replaceWith(next);
    if (focused) [...next.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  }
}

function isInUse(part) {
  const playing = [...part.querySelectorAll("audio, video")].some((media) => !media.paused);
  return playing || (part.contains(document.activeElement) && !document.activeElement.matches("a"));
}

async function keepFresh() {
  while (document.querySelector('[data-live="on"]')) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    if (!document.hidden) await refresh().catch(() => {}); // the next turn tries again
  }
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-back]")) history.back();
  if (target.matches("[data-copy]")) {
    getSelection().selectAllChildren(target.previousElementSibling); // all that a page without https can do
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(target.dataset.copy);
    target.textContent = "Copied";
  }
});

keepFresh();
