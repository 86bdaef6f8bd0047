"""Tests that credentials are sent only to the configured server, and appear in no file, log or message."""

import logging
import os

import pytest

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import GenerationError
from tests.support.openai_server import KEY, OpenAIServer, build_error_response, serve_on_loopback

TOKEN = "tok-9f8e7d6c5b4a39281706"
OPENAI_ENVIRONMENT = {
    "OPENAI_ORG_ID": "private-organization",
    "OPENAI_PROJECT_ID": "private-project",
    "OPENAI_ADMIN_KEY": "private-admin",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: private-gateway\n authorization : Bearer private-bearer",
}


def test_key_in_reply_is_redacted(server, harness):
    server.reply = lambda request: f"You sent {KEY}."
    assert harness.generate_text("gpt-4o") == "You sent [key]."


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OPENAI_API_KEY", ""),
        ("OPENAI_API_KEY", "sk-one\nsk-two"),
        ("OPENAI_BASE_URL", "no-scheme/v1"),
        ("OPENAI_BASE_URL", "http://127.0.0.1:port/v1"),
    ],
)
def test_invalid_variable_error_includes_name(server, harness, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(SetupError, match=variable):
        harness.generate_calls("gpt-5")
    assert server.keys == []


def test_alias_server_receives_only_alias_key(server, harness, monkeypatch):
    for name, value in OPENAI_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    base_url = os.environ["OPENAI_BASE_URL"]
    with pytest.raises(SetupError, match="without a key"):
        harness.generate_calls("gpt-4o", base_url=base_url)
    assert set(server.keys) == {"none"}
    monkeypatch.setenv("TEAM_KEY", KEY)
    assert harness.generate_calls("gpt-4o", base_url=base_url, api_key_env="TEAM_KEY")
    assert "private" not in str(server.request_headers)


def test_default_server_receives_environment_headers(server, harness, monkeypatch):
    for name, value in (OPENAI_ENVIRONMENT | {"OPENAI_CUSTOM_HEADERS": "X-Gateway: private-gateway"}).items():
        monkeypatch.setenv(name, value)
    harness.generate_calls("gpt-4o")
    expected = {"openai-organization": "private-organization", "x-gateway": "private-gateway"}
    assert server.request_headers[-1].items() >= expected.items()


@pytest.mark.parametrize(
    ("url_template", "expected_path"),
    [("{origin}/v1?token={token}", "/v1/"), ("{origin}/{token}/v1", "/[key]/v1/"), ("{origin}/v1#{token}", "/v1/")],
)
def test_token_in_base_url_is_not_stored_or_logged(server, harness, caplog, url_template, expected_path):
    caplog.set_level("DEBUG")
    origin = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
    alias_fields = {"base_url": url_template.format(origin=origin, token=TOKEN), "api_key_env": "OPENAI_API_KEY"}
    (call,) = harness.generate_calls("gpt-4o", **alias_fields)
    assert call.endpoint == origin + expected_path
    assert (TOKEN in server.paths[-1]) == ("#" not in url_template)
    server.reply = lambda request: build_error_response(400, f"No route {server.paths[-1]}")
    with pytest.raises(GenerationError) as raised:
        harness.generate_calls("gpt-5", **alias_fields)
    assert f"POST {origin}{expected_path}chat/completions" in caplog.text
    assert TOKEN not in caplog.text + str(raised.value) + harness.list_cache_files()[0].read_text()
    assert logging.getLogger("httpx2").filters == []


def test_user_info_in_base_url_is_sent_as_basic_authentication_and_not_logged(server, harness, caplog):
    caplog.set_level("DEBUG")
    with pytest.raises(SetupError) as raised:
        harness.generate_calls("gpt-4o", base_url=os.environ["OPENAI_BASE_URL"].replace("//", f"//{TOKEN}@"))
    assert server.keys[0].startswith("Basic ")
    assert TOKEN not in caplog.text + str(raised.value)


def test_redirect_to_another_server_is_not_followed(server, harness):
    other_server = OpenAIServer()
    with serve_on_loopback(other_server.create_handler()) as other_url:
        server.reply = lambda request: (307, "")
        server.response_headers = {"Location": f"{other_url}/v1/chat/completions"}
        with pytest.raises(SetupError, match=f"redirects to {other_url}"):
            harness.generate_calls("gpt-4o")
    assert other_server.paths == []


def test_redirect_within_server_is_followed(server, harness):
    server.reply = lambda request: (307, "") if len(server.requests) == 1 else "max x"
    server.response_headers = {"Location": "/v2/chat/completions"}
    assert (harness.generate_text("gpt-4o"), server.paths[-1]) == ("max x", "/v2/chat/completions")
