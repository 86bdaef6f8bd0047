"""Redacts credentials from text that is displayed or stored."""

import os
import re
from collections.abc import Iterable

REDACTED = "[key]"
_SECRET_VARIABLE_PATTERN = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
# A shorter value is a placeholder key for a local server, and replacing it would corrupt ordinary text.
_MIN_LENGTH_IN_MESSAGES, _MIN_LENGTH_IN_ANSWERS = 8, 16


def redact_secrets(text: str, secrets: Iterable[str], *, is_answer: bool = False) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= (_MIN_LENGTH_IN_ANSWERS if is_answer else _MIN_LENGTH_IN_MESSAGES):
            text = text.replace(secret, REDACTED)
    return text


def get_environment_secrets() -> list[str]:
    """Return the values of the environment variables whose names suggest a credential."""
    return [value for name, value in os.environ.items() if _SECRET_VARIABLE_PATTERN.search(name)]
