"""Creates an SDK client that sends credentials only to the configured server, and redacts them from logs."""

import os
import re
from contextlib import suppress
from urllib.parse import parse_qsl

import httpx2
import openai

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.backends.endpoint import Endpoint


class _LoggableUrl(httpx2.URL):
    """A URL whose text is redacted. httpx2 logs each request's URL, and connects using its components."""

    display_text = ""

    def __str__(self) -> str:
        return self.display_text


def read_custom_headers() -> dict[str, str]:
    """Return the headers that the SDK reads from `OPENAI_CUSTOM_HEADERS`."""
    lines = re.findall(r"^([^:\n]*):(.*)$", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.MULTILINE)
    return {name.strip(): value.strip() for name, value in lines}


def read_key_or_placeholder(endpoint: Endpoint) -> str:
    """Return the API key of `endpoint`, or a placeholder, since a local server lists models without a key."""
    with suppress(SetupError):
        return endpoint.read_api_key()
    return "none"


def create_sdk_client(endpoint: Endpoint, api_key: str, timeout: float) -> openai.OpenAI:
    base_url = httpx2.URL(endpoint.unredacted_url)

    def check_request(request: httpx2.Request) -> None:
        url = request.url
        # On a redirect httpx2 drops `Authorization`, but forwards the other headers and the prompt.
        if (url.host, url.port) != (base_url.host, base_url.port) or url.scheme not in (base_url.scheme, "https"):
            raise SetupError(f"{endpoint.display_url} redirects to {url.scheme}://{url.netloc.decode()}; use that URL")
        request.url = loggable_url = _LoggableUrl(url)
        suffix = url.path.removeprefix(base_url.path) if url.path.startswith(base_url.path) else ""
        loggable_url.display_text = endpoint.display_url + suffix

    headers: dict[str, str | openai.Omit] = {}
    if not endpoint.uses_environment:
        headers = dict.fromkeys([*read_custom_headers(), "OpenAI-Organization", "OpenAI-Project"], openai.omit)
    if endpoint.key_variable != "OPENAI_API_KEY" or not endpoint.uses_environment:
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {api_key}"
    return openai.OpenAI(
        api_key=api_key,
        admin_api_key="",
        base_url=endpoint.url._replace(query="", fragment="").geturl(),
        default_query=dict(parse_qsl(endpoint.url.query)),
        default_headers=headers,  # type: ignore[arg-type]
        http_client=openai.DefaultHttpxClient(event_hooks={"request": [check_request]}),
        timeout=timeout,
        # The SDK's retries would continue after cancellation, and would not pause the other threads.
        max_retries=0,
    )
