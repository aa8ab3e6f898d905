"""Passwords in an input. The stored input shows them masked; they travel beside it, encrypted, until the job ends."""

import json
from typing import Any

from pydantic import BaseModel, SecretStr

from capgate.infra.vault import Vault
from capgate.runtime.artifacts.inputs import Place, find_in, put_at


def passwords_in(given: BaseModel) -> list[tuple[Place, str]]:
    return [(place, secret.get_secret_value()) for place, secret in find_in(given, SecretStr)]


def seal(vault: Vault, given: BaseModel) -> bytes | None:
    return vault.seal(json.dumps(found)) if (found := passwords_in(given)) else None


def unmasked(vault: Vault, stored_input: dict[str, Any] | None, sealed: bytes | None) -> dict[str, Any] | None:
    if sealed is None:
        return stored_input
    values: dict[str, Any] = json.loads(json.dumps(stored_input))
    for place, password in json.loads(vault.unseal(sealed)):
        put_at(values, place, password)
    return values
