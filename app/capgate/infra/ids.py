"""Ids: a prefix, the time and 64 random bits. They sort by age, so an id is also a list's cursor."""

import os
import secrets
import time

ID_PATTERN = r"^[a-z]+_[0-9a-f]{30}$"
KEY_PATTERN = r"cg_[a-z]+_[0-9a-f]{48}"


def new_key(kind: str) -> str:
    return f"cg_{kind}_{secrets.token_hex(24)}"


def new_id(prefix: str) -> str:
    return f"{prefix}_{time.time_ns() // 1000:014x}{os.urandom(8).hex()}"
