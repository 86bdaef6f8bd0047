"""A backend for OpenAI's Chat Completions and Responses APIs, and for the servers that implement them."""

import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Literal

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.backends.endpoint import Endpoint
from pytest_optfidelity.llm.protocol import (
    DEFAULT_MAX_TOKENS,
    STUDY_MAX_TOKENS,
    Call,
    GenerationError,
    ModelIdentity,
    ModelRevision,
    Question,
    Request,
    SamplingOptions,
)

if TYPE_CHECKING:
    from pytest_optfidelity.llm.backends.openai_client import OpenAIClient

# Reasoning tokens count against the limit.
REASONING_MAX_TOKENS = 25_000
_REASONING_MODEL_PATTERN = re.compile(r"gpt-[5-9]|o\d")
LIMIT_PARAMETERS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# Chat Completions parameters that the Responses API nests in an object.
_NESTED_PARAMETERS = {"reasoning_effort": ("reasoning", "effort"), "verbosity": ("text", "verbosity")}


class Adaptation(Enum):
    """A request modification that is applied after the server rejects the request."""

    USE_REASONING_PARAMETERS = auto()
    USE_RESPONSES_API = auto()
    # vLLM and OpenAI reject a limit above what the model can generate. Without one they generate up to that.
    OMIT_TOKEN_LIMIT = auto()


class RejectedRequestError(GenerationError):
    def __init__(self, message: str, adaptation: Adaptation) -> None:
        super().__init__(message)
        self.adaptation = adaptation


class OpenAIBackend:
    is_concurrent = True

    def __init__(
        self,
        model: str,
        sampling: SamplingOptions,
        endpoint: Endpoint,
        *,
        timeout: float,
        api: Literal["chat", "responses"] | None,
        extra_parameters: Mapping[str, Any],
    ) -> None:
        """Configure the backend. If `api` is None, use Chat Completions unless `model` requires the Responses API."""
        self._model, self._sampling, self._endpoint, self._timeout = model, sampling, endpoint, timeout
        self._extra_parameters = extra_parameters
        self._client: OpenAIClient | None = None
        self._client_lock = threading.Lock()
        self._adaptations = {Adaptation.USE_RESPONSES_API} if api == "responses" else set()
        if is_reasoning := bool(_REASONING_MODEL_PATTERN.match(model)):
            self._adaptations.add(Adaptation.USE_REASONING_PARAMETERS)
        has_explicit_limit = sampling.max_tokens or extra_parameters.keys() & LIMIT_PARAMETERS
        self._allowed_adaptations = {
            Adaptation.USE_REASONING_PARAMETERS,
            *([] if api else [Adaptation.USE_RESPONSES_API]),
            *([] if has_explicit_limit else [Adaptation.OMIT_TOKEN_LIMIT]),
        }
        key_parameters = {**self._get_defaults(is_reasoning), **extra_parameters}
        has_new_default = not (is_reasoning or sampling.max_tokens or "max_tokens" in extra_parameters)
        if api == "responses":
            key_parameters["api"] = api
        self.identity = ModelIdentity(
            endpoint.display_url,
            model,
            key_parameters,
            unredacted_endpoint=endpoint.unredacted_url,
            explicit_max_tokens=sampling.max_tokens or extra_parameters.get("max_tokens"),
            previous_parameters=key_parameters | {"max_tokens": STUDY_MAX_TOKENS} if has_new_default else None,
        )

    def detect_revision(self, *, is_offline: bool) -> ModelRevision:
        # OpenAI's model list does not report which snapshot a name resolves to.
        if is_offline or self._endpoint.is_openai:
            return ModelRevision()
        with suppress(SetupError):
            return self._get_client().fetch_revision()
        return ModelRevision(is_unreachable=True)

    def prepare_questions(self, questions: Sequence[Question]) -> None:
        self._endpoint.read_api_key()
        self._get_client().fetch_revision()

    def complete_request(self, request: Request) -> Call:
        adaptations = set(self._adaptations)
        while True:
            try:
                return self._get_client().send_request(
                    request.messages,
                    self._build_parameters(adaptations),
                    use_responses_api=Adaptation.USE_RESPONSES_API in adaptations,
                )
            except RejectedRequestError as error:
                if error.adaptation not in self._allowed_adaptations - adaptations:
                    raise
                adaptations.add(error.adaptation)
                # Whether the limit fits depends on the prompt's length. The other adaptations depend on the model.
                self._adaptations = self._adaptations | adaptations - {Adaptation.OMIT_TOKEN_LIMIT}

    def close(self) -> None:
        with self._client_lock:
            client, self._client = self._client, None
        if client:
            client.close()

    def _get_client(self) -> OpenAIClient:
        # Importing the SDK takes over half a second, which a replay avoids.
        from pytest_optfidelity.llm.backends.openai_client import OpenAIClient

        with self._client_lock:
            self._client = self._client or OpenAIClient(self._model, self._endpoint, self._timeout)
            return self._client

    def _get_defaults(self, is_reasoning: bool) -> dict[str, Any]:
        if is_reasoning:
            return {"max_completion_tokens": self._sampling.max_tokens or REASONING_MAX_TOKENS}
        return {
            "temperature": self._sampling.temperature,
            "max_tokens": self._sampling.max_tokens or DEFAULT_MAX_TOKENS,
        }

    def _build_parameters(self, adaptations: set[Adaptation]) -> dict[str, Any]:
        parameters = self._get_defaults(Adaptation.USE_REASONING_PARAMETERS in adaptations)
        if Adaptation.OMIT_TOKEN_LIMIT in adaptations or self._extra_parameters.keys() & LIMIT_PARAMETERS:
            parameters = {name: value for name, value in parameters.items() if name not in LIMIT_PARAMETERS}
        parameters |= self._extra_parameters
        if Adaptation.USE_RESPONSES_API not in adaptations:
            return parameters
        parameters = {
            "max_output_tokens" if name in LIMIT_PARAMETERS else name: value for name, value in parameters.items()
        }
        for name, (object_name, field_name) in _NESTED_PARAMETERS.items():
            if name in parameters:
                parameters[object_name] = {field_name: parameters.pop(name), **parameters.get(object_name, {})}
        # The Responses API stores each request unless `store` is false.
        return {"store": False, **parameters}
