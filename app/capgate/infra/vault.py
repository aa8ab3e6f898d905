"""What `CAPGATE_SECRET_KEY` protects. Each purpose gets a key of its own, derived from it."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from capgate.infra.errors import Conflict


class Vault:
    def __init__(self, secret_key: str, *others: str) -> None:
        """It signs and encrypts with the first, and accepts what any of them did."""
        self._secrets = [key.encode() for key in (secret_key, *others)]
        keys = (base64.urlsafe_b64encode(_derive(secret, "encryption")) for secret in self._secrets)
        self._fernet = MultiFernet(map(Fernet, keys))

    def seal(self, text: str) -> bytes:
        return self._fernet.encrypt(text.encode())

    def unseal(self, sealed: bytes) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise Conflict(
                "The secret was encrypted under another CAPGATE_SECRET_KEY.",
                hint="Rotate the secret, or ask the operator to restore that setting.",
            ) from None

    def sign(self, purpose: str, text: str) -> str:
        return _signature(self._secrets[0], purpose, text)

    def is_signed(self, purpose: str, text: str, signature: str) -> bool:
        right = (_signature(secret, purpose, text) for secret in self._secrets)
        return any(hmac.compare_digest(each.encode(), signature.encode()) for each in right)


def _signature(secret: bytes, purpose: str, text: str) -> str:
    return hmac.digest(_derive(secret, f"signing {purpose}"), text.encode(), "sha256")[:20].hex()


def _derive(secret: bytes, purpose: str) -> bytes:
    return hmac.digest(secret, purpose.encode(), "sha256")
