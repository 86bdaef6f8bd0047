"""Sends single requests through the openai SDK, and converts each failure to the matching exception type."""

import difflib
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import httpx2
import openai
from pydantic import ValidationError

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.backends.endpoint import Endpoint
from pytest_optfidelity.llm.backends.openai_api import LIMIT_PARAMETERS, RejectedRequestError
from pytest_optfidelity.llm.backends.openai_errors import ServerError
from pytest_optfidelity.llm.backends.openai_replies import (
    Completion,
    ModelCard,
    ModelList,
    Usage,
    parse_chat_reply,
    parse_responses_reply,
)
from pytest_optfidelity.llm.backends.openai_transport import (
    create_sdk_client,
    read_custom_headers,
    read_key_or_placeholder,
)
from pytest_optfidelity.llm.protocol import (
    FAILURE_FINISH_REASONS,
    Call,
    GenerationError,
    Message,
    ModelRevision,
    TransientError,
)
from pytest_optfidelity.llm.redaction import redact_secrets

# With any other non-truncation finish reason, a server-side failure may have left the text incomplete.
_COMPLETE_FINISH_REASONS = (None, "", "stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "tool_calls")
_MAX_QUOTE_LENGTH = 500
_MAX_SUGGESTION_COUNT = 5
_LOOKUP_TIMEOUT_S, _LOADING_POLL_INTERVAL_S = 10, 0.5


class OpenAIClient:
    def __init__(self, model: str, endpoint: Endpoint, timeout: float) -> None:
        self._model, self._endpoint, self._url, self._timeout = model, endpoint, endpoint.display_url, timeout
        api_key = read_key_or_placeholder(endpoint)
        header_secrets = [word for value in read_custom_headers().values() for word in value.split()]
        self._secrets = {api_key, *header_secrets, *endpoint.list_url_secrets()} - {model}
        self._sdk = create_sdk_client(endpoint, api_key, timeout)
        self._revision: ModelRevision | None = None

    def close(self) -> None:
        self._sdk.close()

    def fetch_revision(self) -> ModelRevision:
        """Return the model revision from `/models`.

        Raise `SetupError` if the server rejects the API key or the model name.
        """
        if self._revision is None:
            try:
                self._revision = self._look_up_model()
            except openai.APIConnectionError:
                self._revision = ModelRevision(is_unreachable=True)
        return self._revision

    def send_request(
        self, messages: tuple[Message, ...], parameters: Mapping[str, Any], *, use_responses_api: bool
    ) -> Call:
        parameters = {"model": self._model, **parameters}
        path, field = ("/responses", "input") if use_responses_api else ("/chat/completions", "messages")
        try:
            # The typed `create` methods would triple the CPU time of each request.
            response = self._sdk.post(path, cast_to=httpx2.Response, body={**parameters, field: messages})
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIError as error:
            cause = f"{error.message} {error.__cause__ or ''}".strip()
            raise TransientError(f"the request to {self._url} failed: {self._quote_text(cause)}") from None
        body, usage = _parse_json_object(response), Usage()
        with suppress(ValidationError):
            usage = Usage.model_validate(body.get("usage"))
        call = Call(
            text="",
            endpoint=self._url,
            messages=messages,
            parameters=parameters,
            model=self._quote_text(str(body["model"])) if body.get("model") else None,
            latency_s=response.elapsed.total_seconds() if response.is_success else None,
            input_tokens=usage.input_tokens,
            output_tokens=usage.count_output_tokens(),
        )
        try:
            completion = self._parse_completion(response, body, use_responses_api)
            text = redact_secrets(completion.text, self._secrets, is_answer=True)
            call = replace(call, text=text, finish_reason=_infer_finish_reason(completion, call))
            self._check_completion(completion, call, response)
        except (GenerationError, SetupError) as error:
            is_billed = call.input_tokens or call.output_tokens or call.text or call.finish_reason
            error.billed_call = call if is_billed else None  # type: ignore[union-attr]
            raise
        return call

    def _parse_completion(self, response: httpx2.Response, body: dict[str, Any], use_responses_api: bool) -> Completion:
        if response.is_success:
            with suppress(ValidationError):
                return parse_responses_reply(body) if use_responses_api else parse_chat_reply(body)
            if not body.get("error"):
                raise TransientError(f"{self._url} returned no completion: {self._quote_text(response.text)}")
        raise self._build_exception(_parse_server_error(response, body))

    def _check_completion(self, completion: Completion, call: Call, response: httpx2.Response) -> None:
        """Raise `GenerationError` unless `completion` is valid model output.

        A truncated one is valid, even with no text.
        """
        if completion.error:
            raise self._build_exception(
                ServerError.from_response(completion.error, response.status_code, response.headers)
            )
        reason = self._quote_text(str(call.finish_reason))
        if call.finish_reason in FAILURE_FINISH_REASONS:
            raise TransientError(f"{self._url} failed during generation (finish reason: {reason})")
        if call.truncated:
            return
        if not call.text.strip():
            refusal = f"; refusal: {self._quote_text(completion.refusal)}" if completion.refusal else ""
            raise GenerationError(f"the response contains no text (finish reason: {reason}{refusal})")
        if call.finish_reason not in _COMPLETE_FINISH_REASONS:
            raise GenerationError(f"the response may be incomplete, and is not judged (finish reason: {reason})")

    def _build_exception(self, error: ServerError) -> SetupError | GenerationError:
        detail = f"status {error.status}: {self._quote_text(error.message)}"
        if error.status == 401:
            # The server's message can quote part of the key.
            variable = self._endpoint.key_variable
            return SetupError(
                f"{self._url} rejected {f'the key in {variable}' if variable else 'a request without a key'}"
            )
        message = f"the request to {self._url} failed: {detail}"
        if adaptation := error.find_adaptation():
            return RejectedRequestError(message, adaptation)
        if error.is_unknown_model:
            return SetupError(
                f"model `{self._model}` was not found at {self._url} ({detail}). {self._suggest_models()}"
            )
        if "insufficient_quota" in error.codes:
            return SetupError(f"the quota at {self._url} is exhausted ({detail})")
        if error.status in (402, 403) and not error.is_moderation:
            return SetupError(message)
        if error.is_transient:
            return TransientError(message, is_rate_limit=error.status == 429, retry_after_s=error.parse_retry_after())
        return GenerationError(message)

    def _suggest_models(self) -> str:
        advice = "If it is retired, its recorded answers still work with --fidelity-replay."
        try:
            names = [card.id for card in self._fetch_model_list() if not card.shutdown_date and card.id != self._model]
        except openai.APIConnectionError:
            names = []
        if not names:
            return f"Check the model name and the base URL. {advice}"
        closest_names = difflib.get_close_matches(self._model, names, _MAX_SUGGESTION_COUNT, cutoff=0)
        return f"{advice} Available models include {self._quote_text(', '.join(closest_names))}"

    def _look_up_model(self) -> ModelRevision:
        response = self._fetch_path(f"/models/{quote(self._model, safe=':')}")
        body = _parse_json_object(response)
        if response.is_success:
            with suppress(ValidationError):
                return ModelRevision(ModelCard.model_validate(body).compute_fingerprint())
        # llama-server and vLLM lack this route, and a restricted key may not use it, so other errors are ignored.
        elif (error := _parse_server_error(response, body)).codes & {"invalid_api_key", "model_not_found"}:
            raise self._build_exception(error)
        cards = self._fetch_model_list()
        if card := next((card for card in cards if card.id == self._model), None):
            return ModelRevision(card.compute_fingerprint())
        # llama-server lists a single model, and uses it regardless of the requested name.
        return ModelRevision(cards[0].compute_fingerprint(), cards[0].id) if len(cards) == 1 else ModelRevision()

    def _fetch_model_list(self) -> list[ModelCard]:
        with suppress(ValidationError):
            return ModelList.model_validate(_parse_json_object(self._fetch_path("/models"))).data
        return []

    def _fetch_path(self, path: str) -> httpx2.Response:
        """Send a GET request to `path`, retrying for up to the request timeout while llama-server loads its model."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return self._sdk.get(path, cast_to=httpx2.Response, options={"timeout": _LOOKUP_TIMEOUT_S})
            except openai.APIStatusError as error:
                if "Loading model" not in error.message or time.monotonic() > deadline:
                    return error.response
            time.sleep(_LOADING_POLL_INTERVAL_S)

    def _quote_text(self, text: str) -> str:
        return redact_secrets(text, self._secrets)[:_MAX_QUOTE_LENGTH]


def _parse_json_object(response: httpx2.Response) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(body := response.json(), dict):
            return body
    return {}


def _parse_server_error(response: httpx2.Response, body: dict[str, Any]) -> ServerError:
    return ServerError.from_response(body.get("error") or body or response.text, response.status_code, response.headers)


def _infer_finish_reason(completion: Completion, call: Call) -> str | None:
    """Return the finish reason of `completion`, detecting truncation that llama-server reports as `completed`."""
    limit = call.parameters.get("max_output_tokens") if completion.finish_reason == "stop" else None
    if not completion.finish_reason:
        limit = next((value for name, value in call.parameters.items() if name in LIMIT_PARAMETERS), None)
    is_at_limit = isinstance(limit, int) and (call.output_tokens or 0) >= limit
    return "length" if is_at_limit else completion.finish_reason
