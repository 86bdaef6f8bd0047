"""Classifies server errors as transient, specific to one request, or fatal to the run."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, Self

from pytest_optfidelity.llm.backends.openai_api import Adaptation

# Besides 5xx, the statuses that the SDK retries.
_TRANSIENT_STATUSES = (408, 409, 429)
# The equivalent statuses of the error codes in a failed response of the Responses API.
_STATUS_BY_CODE = {"rate_limit_exceeded": 429, "invalid_prompt": 400, "bio_policy": 400, "insufficient_quota": 429}
_RESPONSES_ONLY_PATTERN = re.compile(r"v1/responses|responses api|not a chat model", re.IGNORECASE)
_UNSUPPORTED_SAMPLING_PATTERN = re.compile(r"unsupported (parameter|value): '(temperature|max_tokens)'", re.IGNORECASE)
_TOKEN_LIMIT_PATTERN = re.compile(r"max_(completion_|output_|new_)?tokens|context.(length|window)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ServerError:
    status: int
    message: str
    # The error object's `code` and `type`. Servers differ in which one they set.
    codes: frozenset[str] = frozenset()
    parameter: str | None = None
    is_moderation: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_response(cls, error: Any, status: int, headers: Mapping[str, str]) -> Self:
        """Parse `error`, an object or a string.

        If `status` is 200, as from OpenRouter, use the object's `code` as the status.
        """
        fields = error if isinstance(error, dict) else {}
        code = str(fields.get("code"))
        if status < 300:
            status = int(code) if re.fullmatch("[45][0-9]{2}", code) else _STATUS_BY_CODE.get(code, 502)
        metadata = fields.get("metadata") if isinstance(fields.get("metadata"), dict) else None
        message = str(fields.get("message") or error)
        if metadata and metadata.get("raw"):
            message += f": {metadata['raw']}"
        is_moderation = bool(metadata and "reasons" in metadata)
        return cls(
            status, message, frozenset({code, str(fields.get("type"))}), fields.get("param"), is_moderation, headers
        )

    @property
    def is_unknown_model(self) -> bool:
        """Return whether the model is unknown.

        Mistral and OpenRouter return status 400, and Azure 410 for a retired model.
        """
        has_code = bool(self.codes & {"model_not_found", "invalid_model"})
        return has_code or self.status in (404, 410) or "not a valid model" in self.message

    @property
    def is_transient(self) -> bool:
        if (directive := self.headers.get("x-should-retry")) in ("true", "false"):
            return directive == "true"
        return self.status in _TRANSIENT_STATUSES or self.status >= 500

    def find_adaptation(self) -> Adaptation | None:
        if self.status not in (400, 404, 422):
            return None
        if _RESPONSES_ONLY_PATTERN.search(self.message):
            return Adaptation.USE_RESPONSES_API
        is_unsupported = self.codes & {"unsupported_parameter", "unsupported_value"}
        if (is_unsupported and self.parameter in ("temperature", "max_tokens")) or _UNSUPPORTED_SAMPLING_PATTERN.search(
            self.message
        ):
            return Adaptation.USE_REASONING_PARAMETERS
        if _TOKEN_LIMIT_PATTERN.search(f"{self.parameter} {self.message}"):
            return Adaptation.OMIT_TOKEN_LIMIT
        return None

    def parse_retry_after(self) -> float | None:
        """Return the delay in seconds from `retry-after-ms` or `retry-after`, which can also be an HTTP date."""
        for name, units_per_second in ("retry-after-ms", 1000), ("retry-after", 1):
            with suppress(KeyError, ValueError):
                if (delay_s := float(self.headers[name]) / units_per_second) > 0:
                    return delay_s
        with suppress(KeyError, ValueError):
            if (delay_s := parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time()) > 0:
                return delay_s
        return None
