"""The URL and credentials of an OpenAI-compatible server."""

import os
import re
from urllib.parse import unquote_plus, urlsplit

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.redaction import REDACTED

_OPENAI_URL = "https://api.openai.com/v1"
# Some gateways put the token in the path, so only a short word or a version is displayed.
_PUBLIC_SEGMENT_PATTERN = re.compile(r"[a-z]{0,12}|v\d\w{0,7}")


class Endpoint:
    def __init__(self, base_url: str | None, key_variable: str | None) -> None:
        """Configure the endpoint from `base_url` and `key_variable`, which default to the `OPENAI_*` variables."""
        # The OPENAI_* variables apply to the default server, so an alias's server receives only the key that the alias
        # names.
        self.uses_environment = not base_url
        self.key_variable = key_variable or ("OPENAI_API_KEY" if self.uses_environment else None)
        try:
            self.url = urlsplit(base_url or os.environ.get("OPENAI_BASE_URL", _OPENAI_URL))
            is_valid = self.url.scheme in ("http", "https") and self.url.hostname and self.url.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            source = "OPENAI_BASE_URL" if self.uses_environment else "the alias's base_url"
            raise SetupError(f"{source} is not a valid URL; expected http[s]://HOST[:PORT]/PATH")
        origin, path = f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}", self.url.path.rstrip("/")
        self._private_segments = [part for part in path.split("/") if not _PUBLIC_SEGMENT_PATTERN.fullmatch(part)]
        public_path = "/".join(REDACTED if part in self._private_segments else part for part in path.split("/"))
        self.unredacted_url, self.display_url = f"{origin}{path}/", f"{origin}{public_path}/"
        self.is_openai = self.url.hostname == "api.openai.com"

    def read_api_key(self) -> str:
        """Return the API key, or a placeholder for a keyless server.

        Raise `SetupError` if the key is missing or invalid.
        """
        key = os.environ.get(self.key_variable, "").strip() if self.key_variable else "none"
        if not key:
            raise SetupError(f"set {self.key_variable} to the API key (any value, for a server that needs none)")
        if not (key.isascii() and key.isprintable()):
            raise SetupError(f"{self.key_variable} contains a character that is not printable ASCII")
        return key

    def list_url_secrets(self) -> list[str]:
        query_values = [pair.split("=", 1)[-1] for pair in self.url.query.split("&")]
        secrets = [self.url.username or "", self.url.password or "", *self._private_segments, *query_values]
        return [*secrets, *map(unquote_plus, secrets)]
