"""Passwords in a workflow. Marked as secrets, they are masked in the stored input as any job's are."""

from typing import Any

from pydantic import SecretStr


def revealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: revealed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [revealed(item) for item in value]
    return value.get_secret_value() if isinstance(value, SecretStr) else value
