"""What can be wrong with an expression."""

from capgate.infra.text import shorten

EVALUATION_ERRORS = (ValueError, TypeError, ArithmeticError, RecursionError)  # JMESPath's own are ValueErrors


class BadExpression(ValueError):
    """The message follows the expression: 'is not JMESPath'."""


class NotJmesPath(BadExpression):
    def __init__(self, error: Exception) -> None:
        why = str(error).splitlines()[0].removesuffix(" for expression:").rstrip(":,")
        super().__init__(f"is not JMESPath ({shorten(storable(why), 200)})")


class Overgrown(BadExpression):
    pass


def storable(text: str) -> str:
    """For quoting in a message."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")


def in_brief(error: Exception) -> str:
    message = ascii(str(error))[1:-1]  # it may quote the whole value, and ends with what was expected
    return message if len(message) < 200 else f"{message[:60]}…{message[-100:]}"
