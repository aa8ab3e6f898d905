from pydantic import SecretStr

from capgate.capabilities.files.passwords import hash_password, matches


async def hash_keeping(password: SecretStr, *known: str | None) -> str:
    """A known hash if it is of this password. Visitors' cookies are signed over it, so a new one signs them out."""
    for password_hash in filter(None, known):
        if await matches(password.get_secret_value(), password_hash):
            return password_hash
    return await hash_password(password)
