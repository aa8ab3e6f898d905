"""Passwords on shares and sites. A person gives one in a form, which sets a cookie; a program, by HTTP Basic.

The cookie is signed over the password's hash, so it opens nothing else, and dies when the password changes.
"""

import asyncio
import base64
import hashlib
import hmac
import re
import secrets
import unicodedata
from typing import Annotated
from urllib.parse import parse_qs, quote

from pydantic import AfterValidator, Field, SecretStr

from capgate.capabilities.files import guesses, password_form
from capgate.infra import clock
from capgate.infra.errors import RateLimited
from capgate.runtime.context import Runtime
from capgate.runtime.visits.visit import Reply, Visit

LONGEST = 200


def _of_usable_length(password: SecretStr) -> SecretStr:
    if not 1 <= len(password) <= LONGEST:
        raise ValueError(f"must have 1 to {LONGEST} characters")
    return password


Password = Annotated[
    SecretStr, Field(json_schema_extra={"minLength": 1, "maxLength": LONGEST}), AfterValidator(_of_usable_length)
]

COOKIE = "capgate_pass"
COOKIE_SECONDS = 12 * 3600
_COOKIES = re.compile(rf"(?:^|;)\s*{COOKIE}=([0-9]{{1,12}})\.([0-9a-f]+)")
_COST = (2**14, 8, 5)  # scrypt's N, r and p: 16 MB a hash
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}


async def hash_password(password: SecretStr) -> str:
    salt = secrets.token_hex(16)
    digest = await _scrypt(_composed(password.get_secret_value()), salt, *_COST)
    return "$".join(["scrypt", *map(str, _COST), salt, digest])


async def challenge(
    rt: Runtime, visit: Visit, *, password_hash: str, realm: str, cookie_path: str = "/"
) -> Reply | None:
    """None lets the visitor in. `realm` names what is protected, to someone who does not have the password yet."""
    posted = visit.method == "POST"
    if not posted and _has_cookie(rt, visit, password_hash):
        return None
    guess = _composed(_from_form(visit) if posted else _from_basic(visit))
    if not guess:
        return _ask(visit, realm)
    try:
        async with rt.password_checks.take(password_hash):
            right = await guesses.judge(rt, password_hash, guess, lambda: matches(guess, password_hash))
    except RateLimited as refusal:
        return _ask(visit, realm, refusal.detail, status=429)
    if not right:
        return _ask(visit, realm, "That password is wrong.")
    if posted:
        cookie = _new_cookie(rt, visit, password_hash, cookie_path)
        return Reply(303, {**_PRIVATE, "Location": str(visit.url), "Set-Cookie": cookie})
    return None


async def matches(guess: str, password_hash: str) -> bool:
    _, *cost, salt, digest = password_hash.split("$")
    return hmac.compare_digest(await _scrypt(_composed(guess), salt, *map(int, cost)), digest)


async def _scrypt(password: str, salt: str, n: int, r: int, p: int) -> str:
    digest = await asyncio.to_thread(hashlib.scrypt, password.encode(), salt=salt.encode(), n=n, r=r, p=p, dklen=32)
    return digest.hex()


def _composed(password: str) -> str:
    """Keyboards differ in how they compose an accent."""
    return unicodedata.normalize("NFC", password)


def _from_form(visit: Visit) -> str:
    return parse_qs(visit.body.decode(errors="replace")).get("password", [""])[0]


def _from_basic(visit: Visit) -> str:
    """Any user name will do."""
    scheme, _, encoded = visit.headers.get("authorization", "").partition(" ")
    try:
        password = base64.b64decode(encoded).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return ""
    try:
        return password.decode()
    except UnicodeDecodeError:  # some clients, `requests` among them, send Latin-1
        return password.decode("latin-1")


def _has_cookie(rt: Runtime, visit: Visit, password_hash: str) -> bool:
    # Any of them, since a neighbouring site can plant a cookie of the same name.
    return any(
        int(expires) > clock.now().timestamp() and rt.vault.is_signed("passes", f"{password_hash} {expires}", signature)
        for expires, signature in _COOKIES.findall(visit.headers.get("cookie", ""))
    )


def _new_cookie(rt: Runtime, visit: Visit, password_hash: str, path: str) -> str:
    expires = int(clock.after(COOKIE_SECONDS).timestamp())
    value = f"{expires}.{rt.vault.sign('passes', f'{password_hash} {expires}')}"
    secure = "; Secure" if visit.url.scheme == "https" else ""
    return f"{COOKIE}={value}; Path={path}; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{secure}"


def _ask(visit: Visit, realm: str, complaint: str = "", *, status: int = 401) -> Reply:
    if "text/html" in visit.headers.get("accept", "") or "sec-fetch-dest" in visit.headers:
        # Offered Basic, a browser would show a dialog of its own in place of the form.
        scheme, media_type, body = "Form", "text/html", password_form.page(realm, complaint)
    else:
        advice = complaint or "This needs a password. Send it by HTTP Basic, with any user name."
        scheme, media_type, body = "Basic", "text/plain", f"{advice}\n".encode()
    headers = {
        **_PRIVATE,
        "Content-Type": f"{media_type}; charset=utf-8",
        "Content-Security-Policy": password_form.POLICY,
    }
    if status == 401:
        headers["WWW-Authenticate"] = f'{scheme} realm="{quote(realm, safe=" ")}", charset="UTF-8"'
    else:
        headers["Retry-After"] = str(guesses.WINDOW_SECONDS)
    return Reply(status, headers, body)
