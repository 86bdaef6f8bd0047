"""The request and reply types, and the interface of a backend."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, TypedDict

DEFAULT_TEMPERATURE = 0.1
DEFAULT_MAX_TOKENS = 8192
# The study's limit, which was the default when format 1 of the response cache was released.
STUDY_MAX_TOKENS = 800
# Mistral reports a full context as `model_length`. vLLM reports `repetition` when it stops a looping model.
TRUNCATION_FINISH_REASONS = frozenset({"length", "max_tokens", "model_length", "repetition"})
# OpenRouter, Mistral and vLLM report `error`, vLLM also `abort`, and DeepSeek `insufficient_system_resource`.
FAILURE_FINISH_REASONS = frozenset({"error", "abort", "insufficient_system_resource"})

Part = Literal["math", "code"]


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Question:
    """A prompt template rendered for one problem. `stages` are the user messages of one conversation."""

    problem: str
    prompt: str
    system: str | None = None
    stages: tuple[str, ...] = ()
    part: Part | None = None
    sample: int = 0
    # The number of candidate answers for each sample. A majority vote selects one.
    votes: int = 1

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.system, self.stages]).encode()).hexdigest()

    def expand_votes(self) -> list[Self]:
        """Return one question for each candidate answer, each with its own sample index."""
        return [replace(self, sample=self.sample * self.votes + index) for index in range(self.votes)]


@dataclass(frozen=True, slots=True)
class Request:
    """One stage of a question. `messages` includes the earlier stages and their replies."""

    problem: str
    prompt: str
    sample: int
    messages: tuple[Message, ...]


@dataclass(frozen=True, slots=True)
class SamplingOptions:
    temperature: float = DEFAULT_TEMPERATURE
    # None selects the backend's default, which is higher for a reasoning model.
    max_tokens: int | None = None
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Call:
    """One request as it was sent, and its reply. The field names are keys in the response cache and in results."""

    text: str
    # The server's URL without credentials, or the path of the model file or answer file.
    endpoint: str
    messages: tuple[Message, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # The model name in the reply, such as a dated snapshot.
    model: str | None = None
    finish_reason: str | None = None
    latency_s: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def truncated(self) -> bool:
        return self.finish_reason in TRUNCATION_FINISH_REASONS


class GenerationError(Exception):
    """Raised when a request fails for a reason other than the LLM's output. Nothing is scored or cached."""

    # The unusable reply, if the provider charges for it.
    billed_call: Call | None = None


class TransientError(GenerationError):
    """Raised when a request fails, but may succeed on retry."""

    def __init__(self, message: str, *, is_rate_limit: bool = False, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.is_rate_limit, self.retry_after_s = is_rate_limit, retry_after_s


@dataclass(frozen=True, slots=True)
class ModelIdentity:
    """The model-specific part of a cache key. It is built without an API key, a connection or a model file."""

    endpoint: str
    model: str
    parameters: Mapping[str, Any]
    # False if the model can change undetected, in which case only a replay reuses its cache entries.
    is_stable: bool = True
    # Replaces `endpoint` in the key's hash. It can contain a credential, so it is never displayed or stored.
    unredacted_endpoint: str | None = field(default=None, repr=False)
    # The token limit that the user set, if any.
    explicit_max_tokens: int | None = None
    # The values of `parameters` under earlier defaults. Entries with these parameters are also reused.
    previous_parameters: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class ModelRevision:
    """The weights version of a `ModelIdentity`. A cache entry from another revision is not reused."""

    # None if the backend cannot distinguish revisions.
    fingerprint: str | None = None
    # The model that the server uses in place of the requested one. Entries without a fingerprint are compared with it.
    served_name: str | None = None
    # Whether the server that would have identified the revision did not respond.
    is_unreachable: bool = False


class LlmBackend(Protocol):
    @property
    def identity(self) -> ModelIdentity | None:
        """Return the model identity, or None for answer files, whose calls are not billed or cached."""

    @property
    def is_concurrent(self) -> bool:
        """Return whether `complete_request` is thread-safe. If it is not, only the main thread calls it."""

    def detect_revision(self, *, is_offline: bool) -> ModelRevision:
        """Return the revision of the weights without a billable call, and without a connection if `is_offline`."""

    def prepare_questions(self, questions: Sequence[Question]) -> None:
        """Validate the backend for `questions` without a billable call. Raise `SetupError` on failure."""

    def complete_request(self, request: Request) -> Call:
        """Send `request`.

        Raise `GenerationError` if it fails, or `SetupError` if all later requests would also fail.
        """

    def close(self) -> None:
        """Release connections and loaded models. A later request acquires them again."""
