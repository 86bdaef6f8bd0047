"""A backend that calls the `Agent` returned by a project's hook."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import Call, GenerationError, ModelIdentity, ModelRevision, Question, Request
from pytest_optfidelity.llm.redaction import get_environment_secrets, redact_secrets


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class Agent:
    ask: Callable[[Request], str | Reply]
    # Part of the cache key. If it is None, only a replay reuses recorded answers.
    version: str | None = None
    # Whether `ask` is thread-safe.
    concurrent: bool = False


class AgentBackend:
    def __init__(self, name: str, agent: Agent) -> None:
        self._name, self._agent, self.is_concurrent = name, agent, agent.concurrent
        self.identity = ModelIdentity("agent", name, {"version": agent.version}, is_stable=agent.version is not None)

    def detect_revision(self, *, is_offline: bool) -> ModelRevision:
        return ModelRevision()

    def prepare_questions(self, questions: Sequence[Question]) -> None:
        pass

    def complete_request(self, request: Request) -> Call:
        start_time = time.perf_counter()
        try:
            output = self._agent.ask(request)
        except Exception as error:
            message = redact_secrets(f"{self._name} raised {type(error).__name__}: {error}", get_environment_secrets())
            raise (SetupError if isinstance(error, SetupError) else GenerationError)(message) from None
        reply = output if isinstance(output, Reply) else Reply(output)
        text = reply.text if isinstance(reply.text, str) else ""
        call = Call(
            text=redact_secrets(text, get_environment_secrets(), is_answer=True),
            endpoint=self.identity.endpoint,
            messages=request.messages,
            parameters=self.identity.parameters,
            model=self._name,
            finish_reason="length" if reply.truncated else "stop",
            latency_s=time.perf_counter() - start_time,
            input_tokens=None if reply.input_tokens is None else int(reply.input_tokens),
            output_tokens=None if reply.output_tokens is None else int(reply.output_tokens),
        )
        if not (text.strip() or call.truncated):
            failure = GenerationError(f"{self._name} returned no text")
            failure.billed_call = call if call.input_tokens or call.output_tokens else None
            raise failure
        return call

    def close(self) -> None:
        pass
