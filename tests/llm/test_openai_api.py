"""Tests requests, responses and errors with the openai SDK against a loopback server."""

import time
from email.utils import formatdate

import pytest

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import GenerationError, Question
from tests.support.openai_server import (
    KEY,
    RESPONSES_ONLY_MODEL,
    build_completion,
    build_error_response,
    build_responses_reply,
)

USAGE = {"prompt_tokens": 100, "completion_tokens": 50}
THINKING_CHUNK = {"type": "thinking", "thinking": [{"type": "text", "text": "Thinking."}]}


def build_chat_reply(message, finish_reason="stop", usage=USAGE, **choice_fields):
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason, **choice_fields}], "usage": usage}


def set_response_sequence(server, *replies):
    """Make `server` return `replies` in order, and then repeat the last one."""
    server.reply = lambda request: replies[min(len(server.requests), len(replies)) - 1]


@pytest.mark.parametrize(
    ("name", "parameters", "request_count"),
    [
        ("gpt-4o", {"model": "gpt-4o", "temperature": 0.1, "max_tokens": 8192}, 1),
        ("openai:gpt-5", {"model": "gpt-5", "max_completion_tokens": 25000}, 1),
        ("my-deployment", {"model": "my-deployment", "max_completion_tokens": 25000}, 2),
    ],
)
def test_call_records_sent_parameters(server, harness, name, parameters, request_count):
    (call,) = harness.generate_calls(name)
    assert call.parameters == parameters
    assert server.requests[-1] == {"messages": list(call.messages), **parameters}
    assert len(server.requests) == request_count
    assert (call.text, call.model, call.input_tokens) == ("an answer", "snapshot-1", 100)
    assert call.latency_s > 0


def test_alias_parameters_override_defaults(server, harness):
    harness.generate_calls("gpt-5", max_tokens=4000, parameters={"reasoning_effort": "low"})
    assert server.requests[0].items() >= {"max_completion_tokens": 4000, "reasoning_effort": "low"}.items()
    harness.generate_calls("gpt-4o", parameters={"max_completion_tokens": 900})
    assert server.requests[1].keys() == {"model", "messages", "temperature", "max_completion_tokens"}


@pytest.mark.parametrize("name", ["vendor/model-1.5:free", "ft:gpt-x:team::a b?c#d", "../model", "model.gguf"])
def test_any_model_name_is_sent_unchanged(server, harness, name):
    server.model_cards = [{"id": name}]
    harness.generate_calls(f"openai:{name}")
    assert server.requests[0]["model"] == name
    assert server.paths[0].startswith("/v1/models/")


def test_stages_are_sent_as_one_conversation(server, harness):
    set_response_sequence(server, "reply 1", "reply 2")
    calls = harness.generate_calls("gpt-5", Question("knapsack", "custom", system="Be brief.", stages=("one", "two")))
    assert [call.text for call in calls] == ["reply 1", "reply 2"]
    assert [tuple(message.values()) for message in server.requests[1]["messages"]] == [
        ("system", "Be brief."),
        ("user", "one"),
        ("assistant", "reply 1"),
        ("user", "two"),
    ]


@pytest.mark.parametrize(
    "message",
    [
        {"content": [THINKING_CHUNK, {"type": "text", "text": "max "}, {"type": "text", "text": "x"}]},
        {"content": [{"type": "reasoning", "text": "Thinking."}, "max x", {"type": "reference", "reference_ids": [1]}]},
        {"content": "max x", "reasoning_content": "Thinking."},
        {"content": "max x", "reasoning": "Thinking.", "reasoning_details": [{}], "refusal": None, "tool_calls": None},
    ],
)
def test_reasoning_is_excluded_from_answer(server, harness, message):
    set_response_sequence(server, build_chat_reply(message))
    assert harness.generate_text("gpt-4o") == "max x"


@pytest.mark.parametrize(
    ("finish_reason", "output_tokens", "is_truncated"),
    [
        *[(reason, 50, False) for reason in ("stop", "STOP", "eos", None)],
        *[(reason, 50, True) for reason in ("length", "model_length", "repetition")],
        (None, 8192, True),
    ],
)
def test_finish_reason_determines_truncation(server, harness, finish_reason, output_tokens, is_truncated):
    set_response_sequence(server, build_completion("max x", finish_reason, output_tokens))
    assert harness.generate_calls("gpt-4o")[0].truncated is is_truncated


@pytest.mark.parametrize(
    ("usage", "expected"),
    [(None, (None, None)), ("invalid", (None, None)), (USAGE | {"total_tokens": 450}, (100, 350))],
)
def test_usage_is_unknown_or_includes_reasoning(server, harness, usage, expected):
    set_response_sequence(server, build_chat_reply({"content": "text"}, usage=usage))
    (call,) = harness.generate_calls("gpt-4o")
    assert (call.input_tokens, call.output_tokens) == expected


@pytest.mark.parametrize(
    ("response", "message", "request_count"),
    [
        (build_error_response(500, f"Bad header {KEY}"), r"status 500: Bad header \[key\]", 3),
        (build_error_response(200, f"Overloaded {KEY}"), r"Overloaded \[key\]", 3),
        (build_error_response(429, "Slow down"), "status 429", 8),
        (build_error_response(400, "Invalid"), "status 400: Invalid", 1),
        ((200, {"error": {"code": 400, "message": "Invalid", "metadata": {"raw": "detail"}}}), "Invalid: detail", 1),
        ((403, {"error": {"code": 403, "message": "Flagged", "metadata": {"reasons": ["x"]}}}), "Flagged", 1),
        ((422, {"object": "error", "message": {"detail": "Extra inputs"}}), "Extra inputs", 1),
        ((200, "<html>"), "no completion: <html>", 3),
        ((200, {"choices": []}), "no completion", 3),
        (build_completion("max x", "error"), "finish reason: error", 3),
        (build_completion("max x", "abort"), "finish reason: abort", 3),
        (build_chat_reply({"content": "max x"}, error={"code": 502, "message": "Closed"}), "status 502: Closed", 3),
        (build_completion("max x", "content_filter"), "incomplete.*content_filter", 1),
        (build_completion("max x", "unrecognized"), "incomplete.*unrecognized", 1),
        (build_chat_reply({"content": None, "reasoning_content": "max x"}), "no text", 1),
        (build_chat_reply({"content": None, "refusal": "I cannot."}), "refusal: I cannot", 1),
    ],
)
def test_provider_failure_is_raised_and_not_cached(server, harness, response, message, request_count):
    set_response_sequence(server, response)
    with pytest.raises(GenerationError, match=message):
        harness.generate_calls("gpt-4o")
    assert (len(server.requests), harness.list_cache_files()) == (request_count, [])


def test_usage_of_retried_replies_is_counted(server, harness):
    error_with_usage = 500, {"error": {"message": "Failed"}, "usage": USAGE}
    set_response_sequence(
        server, build_completion("max", "error"), build_error_response(429, "Slow down"), error_with_usage, "max x"
    )
    assert harness.generate_text("gpt-4o") == "max x"
    assert harness.usage == {"calls": 3, "tokens": 450}


@pytest.mark.parametrize(
    "response",
    [
        build_completion(""),
        (400, {"usage": USAGE}),
        build_chat_reply({"content": "x"}, error={"code": 402, "message": "No"}),
    ],
)
def test_usage_of_unusable_reply_is_counted(server, harness, response):
    set_response_sequence(server, response)
    with pytest.raises((GenerationError, SetupError)):
        harness.generate_calls("gpt-4o")
    assert harness.usage == {"calls": 1, "tokens": 150}


def test_token_cap_stops_retries(server, harness):
    set_response_sequence(server, build_completion("max", "error"))
    with pytest.raises(SetupError, match="cap on tokens: 300 of 400"):
        harness.generate_calls("gpt-4o", caps={"tokens": 400})
    assert len(server.requests) == 2


def test_reply_truncated_during_reasoning_is_cached_and_ends_conversation(server, harness):
    question = Question("knapsack", "custom", stages=("one", "two"))
    for _ in range(2):
        (call,) = harness.generate_calls("gpt-5", question, max_tokens=800)
        assert (call.text, call.truncated, call.output_tokens) == ("", True, 800)
    assert (len(server.requests), harness.usage) == (1, {"reused_calls": 1})


def test_default_limit_is_omitted_when_it_exceeds_model_context(server, harness):
    message = "This model's maximum context length is 4096 tokens. However, you requested 8192 output tokens"
    server.reply = lambda request: (400, {"message": message, "code": 400}) if "max_tokens" in request else "max x"
    assert harness.generate_calls("gpt-4o")[0].parameters == {"model": "gpt-4o", "temperature": 0.1}
    with pytest.raises(GenerationError, match="maximum context length"):
        harness.generate_calls("gpt-4o", max_tokens=5000)


def test_responses_api_is_used_when_server_requires_it(server, harness):
    question = Question("knapsack", "custom", system="Be brief.", stages=("one", "two"))
    parameters = {"reasoning_effort": "high"}
    calls = harness.generate_calls(RESPONSES_ONLY_MODEL, question, parameters=parameters)
    assert server.paths[-3:] == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    expected = {
        "model": RESPONSES_ONLY_MODEL,
        "store": False,
        "max_output_tokens": 25000,
        "reasoning": {"effort": "high"},
    }
    assert server.requests[-1] == {**expected, "input": list(calls[-1].messages)}
    assert (calls[-1].text, calls[-1].parameters, calls[-1].output_tokens) == ("an answer", expected, 50)
    assert harness.generate_calls(RESPONSES_ONLY_MODEL, question, parameters=parameters) == calls
    assert len(server.requests) == 3
    with pytest.raises(GenerationError, match="only supported in v1/responses"):
        harness.generate_calls(RESPONSES_ONLY_MODEL, api="chat")


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (build_responses_reply("max", status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "max"),
        (build_responses_reply(None, status="incomplete", incomplete_details={"reason": "max_output_tokens"}), ""),
        (build_responses_reply("max", usage={"input_tokens": 9, "output_tokens": 8192}), "max"),
    ],
)
def test_responses_api_truncation_is_detected(server, harness, response, text):
    set_response_sequence(server, response)
    (call,) = harness.generate_calls("gpt-4o", api="responses")
    assert (call.text, call.truncated, server.paths[-1]) == (text, True, "/v1/responses")


def test_responses_api_commentary_is_excluded_from_answer(server, harness):
    messages = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": phase}]}
        for phase in ("commentary", "final_answer")
    ]
    set_response_sequence(server, build_responses_reply(None, output=messages))
    assert harness.generate_text("gpt-4o", api="responses") == "final_answer"


@pytest.mark.parametrize(
    ("fields", "request_count"),
    [
        ({"status": "failed", "error": {"code": "server_error", "message": "Failed"}}, 3),
        ({"status": "failed", "error": {"code": "invalid_prompt", "message": "Invalid"}}, 1),
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, 1),
        ({"status": "cancelled"}, 1),
    ],
)
def test_responses_api_failure_is_billed_and_not_cached(server, harness, fields, request_count):
    set_response_sequence(server, build_responses_reply("max", **fields))
    with pytest.raises(GenerationError):
        harness.generate_calls("gpt-4o", api="responses")
    assert (harness.usage["calls"], harness.list_cache_files()) == (request_count, [])


@pytest.mark.parametrize("lists_models", [True, False])
@pytest.mark.parametrize(
    ("model", "key", "message"),
    [("gpt-55", KEY, "model `gpt-55` was not found"), ("gpt-5", "sk-revoked", "rejected the key in OPENAI_API_KEY$")],
)
def test_invalid_model_or_key_stops_run(server, harness, monkeypatch, model, key, message, lists_models):
    server.lists_models = lists_models
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(SetupError, match=message):
        harness.generate_calls(model)
    assert len(server.requests) == (0 if lists_models else 1)


@pytest.mark.parametrize(
    "response",
    [
        build_error_response(404, "The model `gpt-5` has been deprecated", "model_not_found"),
        build_error_response(410, "The model is no longer available"),
        (400, {"object": "error", "message": "Invalid model: gpt-5", "type": "invalid_model"}),
        (400, {"error": {"code": 400, "message": "gpt-5 is not a valid model ID"}}),
    ],
)
def test_retired_model_error_suggests_replay_and_current_models(server, harness, response):
    server.model_cards = [{"id": "gpt-5.1", "shutdown_date": "2027-04-01"}, {"id": "gpt-6-sol"}]
    set_response_sequence(server, response)
    with pytest.raises(SetupError, match=r"`gpt-5` was not found.*retired.*--fidelity-replay.* include gpt-6-sol$"):
        harness.generate_calls("gpt-5")


@pytest.mark.parametrize(
    ("response", "headers", "message"),
    [
        (build_error_response(429, "You exceeded your quota", "insufficient_quota"), {}, "quota .* is exhausted"),
        (build_error_response(402, "No credit"), {}, "No credit"),
        (build_error_response(403, "No access"), {}, "No access"),
        (build_error_response(429, "Slow down"), {"Retry-After-Ms": "300000"}, "Retry-After is 300 s"),
        (
            build_error_response(429, "Slow down"),
            {"Retry-After": formatdate(time.time() + 10**6, usegmt=True)},
            "Retry-After is",
        ),
    ],
)
def test_exhausted_quota_or_long_retry_after_stops_run(server, harness, response, headers, message):
    set_response_sequence(server, response)
    server.response_headers = headers
    with pytest.raises(SetupError, match=message):
        harness.generate_calls("gpt-4o")
    assert len(server.requests) == 1


def test_should_retry_header_overrides_status(server, harness):
    set_response_sequence(server, build_error_response(500, "Failed"))
    server.response_headers = {"X-Should-Retry": "false"}
    with pytest.raises(GenerationError):
        harness.generate_calls("gpt-4o")
    assert len(server.requests) == 1
