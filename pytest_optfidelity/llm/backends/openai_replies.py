"""Parses the response bodies of OpenAI-compatible servers, which the SDK does not validate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, Field


@dataclass(frozen=True, slots=True)
class Completion:
    """The first choice of a reply, with reasoning removed."""

    text: str
    finish_reason: str | None
    refusal: str | None
    # An error object that accompanies partial text.
    error: Any


class _Chunk(BaseModel):
    """A content part of a message. Non-text types, such as Mistral's `thinking`, are excluded from the answer."""

    type: str = "text"
    text: Any = None
    refusal: str | None = None


class _Message(BaseModel):
    """An assistant message. `reasoning` and `reasoning_content` are omitted, because reasoning is not judged."""

    type: str = "message"
    content: str | list[_Chunk | str] | None = None
    refusal: str | None = None
    phase: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _ChatReply(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    error: Any = None


class _IncompleteDetails(BaseModel):
    reason: str | None = None


class _ResponsesReply(BaseModel):
    output: list[_Message]
    status: str | None = None
    incomplete_details: _IncompleteDetails | None = None
    error: Any = None


class Usage(BaseModel):
    input_tokens: Annotated[int | None, Field(validation_alias=AliasChoices("prompt_tokens", "input_tokens"))] = None
    output_tokens: Annotated[int | None, Field(validation_alias=AliasChoices("completion_tokens", "output_tokens"))] = (
        None
    )
    total_tokens: int | None = None

    def count_output_tokens(self) -> int | None:
        """Return the output token count, including reasoning tokens that some servers report only in the total."""
        if self.total_tokens is None or self.input_tokens is None:
            return self.output_tokens
        return max(self.output_tokens or 0, self.total_tokens - self.input_tokens)


class ModelCard(BaseModel):
    """An entry of `/models`."""

    id: str
    created: Any = None
    owned_by: Any = None
    # vLLM: the path or repository of the weights.
    root: Any = None
    # llama-server: properties of the loaded file.
    meta: Any = None
    shutdown_date: Any = None

    def compute_fingerprint(self) -> str:
        details = [self.id, self.root]
        if isinstance(self.meta, dict):
            details += [self.meta.get("n_params"), self.meta.get("size")]
        # Ollama's `created` is the time of the last pull. llama-server and vLLM report the current time.
        if self.owned_by == "library":
            details.append(self.created)
        return " ".join(str(detail) for detail in details if detail)


class ModelList(BaseModel):
    data: list[ModelCard]


def parse_chat_reply(body: object) -> Completion:
    """Parse `body` as a chat completion. Raise `ValidationError` if it is invalid."""
    reply = _ChatReply.model_validate(body)
    choice = reply.choices[0]
    return _build_completion([choice.message or _Message()], choice.finish_reason, choice.error or reply.error)


def parse_responses_reply(body: object) -> Completion:
    """Parse the Responses API `body`, and map its status to a finish reason.

    Raise `ValidationError` if it is invalid.
    """
    reply = _ResponsesReply.model_validate(body)
    status = (reply.incomplete_details and reply.incomplete_details.reason) or reply.status
    finish_reason = {"completed": "stop", "max_output_tokens": "length", "failed": "error"}.get(status or "", status)
    messages = [item for item in reply.output if item.type == "message" and item.phase != "commentary"]
    return _build_completion(messages, finish_reason, reply.error)


def _build_completion(messages: Sequence[_Message], finish_reason: str | None, error: object) -> Completion:
    chunks = [
        _Chunk(text=chunk) if isinstance(chunk, str) else chunk
        for message in messages
        for chunk in (message.content if isinstance(message.content, list) else [message.content or ""])
    ]
    texts = [chunk.text for chunk in chunks if chunk.type in ("text", "output_text") and isinstance(chunk.text, str)]
    refusals = [message.refusal for message in messages] + [chunk.refusal for chunk in chunks]
    return Completion(
        "".join(texts), finish_reason and finish_reason.lower(), next(filter(None, refusals), None), error
    )
