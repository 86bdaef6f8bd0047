import json
import os
import shutil
from dataclasses import replace

import pytest

from pytest_optfidelity.llm.budget import format_usage
from pytest_optfidelity.llm.client import CacheMode
from pytest_optfidelity.llm.protocol import Call, GenerationError, ModelIdentity, ModelRevision, Question, Request
from pytest_optfidelity.llm.response_cache import ResponseCache, compute_cache_key
from tests.support.openai_server import KEY, OpenAIServer, build_completion, serve_on_loopback
from tests.support.project import REPOSITORY

STORED_DIRECTORY = REPOSITORY / "tests/stored/v1"
REQUEST = Request("knapsack", "basic", 0, ({"role": "user", "content": "Model this."},))
RELEASED_PARAMETERS = {"temperature": 0.1, "max_tokens": 800}


def store_released_entry(harness, base_url, **call_fields):
    """Store an entry in format version 1: with a token limit of 800, no revision and the full path of `base_url`."""
    identity = ModelIdentity(f"{base_url}/", "gpt-4o", RELEASED_PARAMETERS)
    call = replace(Call("old answer", identity.endpoint, finish_reason="stop"), **call_fields)
    ResponseCache(harness.cache_directory).store_call(identity, REQUEST, ModelRevision(), call)


def serve_model(server, card):
    server.model_cards = [card]
    server.reply = lambda request: f"answer of {card}"


def test_entry_round_trips_any_text(tmp_path):
    request = Request("../up", "..", 0, ({"role": "user", "content": "é\r\n"},))
    call = Call("x ≤ 1 \r\n\u2028\ud800\x00\n", "here", request.messages, {"seed": 1}, latency_s=0.5)
    identity = ModelIdentity("here", "/m.gguf", {})
    ResponseCache(tmp_path / "cache").store_call(identity, request, ModelRevision("one"), call)
    shutil.move(tmp_path / "cache", tmp_path / "moved")
    entry = ResponseCache(tmp_path / "moved").find_entry(identity, request)
    assert entry.call == call
    matches = [entry.matches_revision(identity, ModelRevision(fingerprint)) for fingerprint in ("one", None, "two")]
    assert matches == [True, True, False]


def test_version_1_cache_key_and_entry_are_unchanged():
    identity = ModelIdentity("https://api.openai.com/v1/", "example", RELEASED_PARAMETERS)
    request = Request("knapsack", "basic", 1, ({"role": "user", "content": "Model this.\nBriefly."},))
    assert compute_cache_key(identity, request) == "f67394fa1afe3b21438d"
    call = ResponseCache(STORED_DIRECTORY / "cache").find_entry(identity, request).call
    assert (call.text, call.latency_s, call.output_tokens) == ("max x\nx ≤ 1", 0.5, 7)


@pytest.mark.parametrize("options", [[], ["--fidelity-replay"]])
def test_previous_default_parameters_hit_cache(project, options):
    """The run has no API key and no model file, so any request would be a usage error."""
    shutil.copytree(STORED_DIRECTORY / "default_limit", project.root, dirs_exist_ok=True)
    stored_texts = [path.read_text("utf-8") for path in sorted(project.root.glob("cache/*/*/*"))]
    result = project.run_pytest("--llm=gpt-4o,gpt-5,model.gguf", "--prompt=staged", "--fidelity-cache=cache", *options)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["reused answers: 6"])
    assert [path.read_text("utf-8") for path in sorted(project.root.glob("cache/*/*/*"))] == stored_texts


def test_refresh_replaces_answer_recorded_with_previous_limit(server, harness):
    store_released_entry(harness, os.environ["OPENAI_BASE_URL"], finish_reason="length")
    assert harness.generate_text("gpt-4o") == harness.generate_text("gpt-4o", max_tokens=800) == "old answer"
    assert server.requests == []
    harness.generate_calls("gpt-4o", mode=CacheMode.REFRESH)
    assert (harness.generate_text("gpt-4o"), len(server.requests)) == ("an answer", 1)


def test_explicit_token_limit_entry_is_not_reused_by_default(server, harness):
    harness.generate_calls("gpt-4o", max_tokens=800)
    harness.generate_calls("gpt-4o")
    assert [request["max_tokens"] for request in server.requests] == [800, 8192]


def test_recorded_provider_failure_is_not_reused(server, harness):
    store_released_entry(harness, os.environ["OPENAI_BASE_URL"], finish_reason="error")
    with pytest.raises(GenerationError, match="no answer to this prompt is recorded"):
        harness.generate_calls("gpt-4o", mode=CacheMode.REPLAY)
    assert harness.generate_text("gpt-4o") == "an answer"


def test_recorded_url_token_is_redacted_on_replay(server, harness):
    base_url = os.environ["OPENAI_BASE_URL"].replace("/v1", "/token-0123456789/v1")
    store_released_entry(harness, base_url)
    (call,) = harness.generate_calls("gpt-4o", base_url=base_url, mode=CacheMode.REPLAY)
    assert (call.text, call.endpoint.endswith("/[key]/v1/"), server.paths) == ("old answer", True, [])


@pytest.mark.parametrize(
    ("first_card", "changed_fields"),
    [
        ({"id": "a.gguf", "owned_by": "llamacpp"}, {"id": "b.gguf"}),
        ({"id": "local", "meta": {"n_params": 1, "size": 2}}, {"meta": {"n_params": 1, "size": 3}}),
        ({"id": "local", "owned_by": "vllm", "root": "org/a"}, {"root": "org/b"}),
        ({"id": "local:latest", "owned_by": "library", "created": 1}, {"created": 2}),
    ],
)
def test_changed_model_revision_triggers_request_and_archives_entry(server, harness, first_card, changed_fields):
    serve_model(server, first_card)
    first_text = harness.generate_text("openai:local")
    serve_model(server, first_card | changed_fields)
    second_text = harness.generate_text("openai:local")
    assert second_text != first_text
    assert format_usage(harness.usage)[1:] == [
        "reused answers: 0",
        "recorded answers not reused because the model changed: 1",
    ]
    for card, expected_text in (first_card, first_text), (first_card | changed_fields, second_text):
        serve_model(server, card)
        assert harness.generate_text("openai:local") == expected_text
        assert harness.generate_text("openai:local", mode=CacheMode.REPLAY) == expected_text
    assert len(server.requests) == 2


def test_restarted_server_with_same_model_reuses_answers(server, harness):
    for start_time in 1, 2:
        serve_model(server, {"id": "a.gguf", "owned_by": "llamacpp", "created": start_time})
        harness.generate_calls("openai:local")
    assert (len(server.requests), format_usage(harness.usage)) == (1, ["reused answers: 1"])


@pytest.mark.parametrize(("served_name", "is_reused"), [("a.gguf", True), ("b.gguf", False), ("gpt-4o", True)])
def test_entry_without_revision_is_checked_by_reply_model(server, harness, served_name, is_reused):
    store_released_entry(harness, os.environ["OPENAI_BASE_URL"], model="a.gguf")
    serve_model(server, {"id": served_name})
    assert (harness.generate_text("gpt-4o") == "old answer") is is_reused


def test_revision_check_waits_while_server_loads_model(server, harness):
    store_released_entry(harness, os.environ["OPENAI_BASE_URL"], model="a.gguf")
    serve_model(server, {"id": "b.gguf"})
    look_up_model, loading_reply = server.look_up_model, (503, {"error": {"message": "Loading model"}})
    server.look_up_model = lambda *arguments: loading_reply if len(server.paths) <= 2 else look_up_model(*arguments)
    assert harness.generate_text("gpt-4o") != "old answer"


def test_unreachable_server_is_reported_when_answers_are_reused(harness, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serve_on_loopback(OpenAIServer().create_handler()) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        harness.generate_calls("gpt-4o")
    assert harness.generate_text("gpt-4o") == "an answer"
    assert "served model unchecked" in format_usage(harness.usage)[0]


def test_stored_entry_has_version_1_keys(server, harness):
    server.reply = lambda request: build_completion("a\nb")
    harness.generate_calls("gpt-4o", Question("knapsack", "basic", stages=("Model this.",)))
    (released_path,) = (STORED_DIRECTORY / "cache").rglob("*.json")
    entry, released_entry = (json.loads(path.read_bytes()) for path in (*harness.list_cache_files(), released_path))
    assert (entry.keys(), entry["call"].keys()) == (released_entry.keys(), released_entry["call"].keys())
    assert entry["answer"] == ["a", "b"]
