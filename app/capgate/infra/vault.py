"""What `CAPGATE_SECRET_KEY` protects. Each purpose gets a key of its own, derived from it."""

import base64
import hmac

from cryptography.fernet import Fernet, InvalidToken

from capgate.infra.errors import Conflict


class Vault:
    def __init__(self, secret_key: str) -> None:
        self._secret = secret_key.encode()
        self._fernet = Fernet(base64.urlsafe_b64encode(self._derive("encryption")))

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
        return hmac.digest(self._derive(f"signing {purpose}"), text.encode(), "sha256")[:20].hex()

    def is_signed(self, purpose: str, text: str, signature: str) -> bool:
        return hmac.compare_digest(self.sign(purpose, text).encode(), signature.encode())

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self._secret, purpose.encode(), "sha256")
