"""Runs a question's conversation on one backend, through the response cache, the retry policy and the budget."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import partial

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.budget import Budget, Price
from pytest_optfidelity.llm.protocol import (
    Call,
    GenerationError,
    LlmBackend,
    Message,
    ModelIdentity,
    ModelRevision,
    Question,
    Request,
)
from pytest_optfidelity.llm.response_cache import CacheEntry, ResponseCache
from pytest_optfidelity.llm.retry import CancellationToken, RetryPolicy


class CacheMode(StrEnum):
    REUSE = auto()
    REPLAY = auto()
    REFRESH = auto()


@dataclass(frozen=True, slots=True)
class ClientContext:
    """The state that all clients of a run share."""

    cache: ResponseCache
    cache_mode: CacheMode
    budget: Budget
    cancellation: CancellationToken
    max_retries: int
    # The message of each failure to record an answer.
    storage_errors: list[str] = field(default_factory=list)


class CachingClient:
    def __init__(self, backend: LlmBackend, context: ClientContext, price: Price | None) -> None:
        self.backend, self.price, self._context = backend, price, context
        self._retry_policy = RetryPolicy(context.cancellation, context.max_retries)
        self._revision: ModelRevision | None = None
        self._revision_lock = threading.Lock()

    def generate_calls(self, question: Question) -> Iterator[Call]:
        """Yield the call of each stage of `question` as it completes. The text of the last call is the answer."""
        if (identity := self.backend.identity) is None:
            return iter(
                [self.backend.complete_request(Request(question.problem, question.prompt, question.sample, ()))]
            )
        return _run_conversation(question, partial(self._complete_request, identity))

    def count_uncached_calls(self, question: Question) -> int:
        if (identity := self.backend.identity) is None:
            return 0
        try:
            calls = list(_run_conversation(question, partial(self._find_cached_call, identity)))
        except GenerationError:
            # `generate_calls` reports a corrupt entry as the error of its test.
            return 0
        return 0 if calls and _ends_conversation(calls[-1]) else len(question.stages) - len(calls)

    def _find_cached_call(self, identity: ModelIdentity, request: Request) -> Call | None:
        cache = self._context.cache
        entry = cache.find_new_entry(identity, request) or self._find_reusable_entry(identity, request)
        if entry and not entry.matches_revision(identity, revision := self._get_revision()):
            entry = cache.find_superseded_entry(identity, request, revision)
        return entry.call if entry else None

    def _complete_request(self, identity: ModelIdentity, request: Request) -> Call:
        cache, budget = self._context.cache, self._context.budget
        with cache.get_lock(identity, request):
            if entry := cache.find_new_entry(identity, request):
                return entry.call
            if not (entry := self._find_reusable_entry(identity, request)):
                return self._send_request(identity, request)
            if not entry.matches_revision(identity, revision := self._get_revision()):
                cache.supersede_entry(identity, request)
                if not (entry := cache.find_superseded_entry(identity, request, revision)):
                    budget.count_cache_event("outdated_calls")
                    return self._send_request(identity, request)
                # A replay cannot detect the revision, so it reads the entry that the latest run used.
                cache.store_call(identity, request, revision, entry.call)
            budget.count_cache_event("reused_calls")
            if revision.is_unreachable:
                budget.count_cache_event("unverified_calls")
            return entry.call

    def _find_reusable_entry(self, identity: ModelIdentity, request: Request) -> CacheEntry | None:
        mode = self._context.cache_mode
        is_reusable = mode == CacheMode.REPLAY or (mode == CacheMode.REUSE and identity.is_stable)
        return self._context.cache.find_entry(identity, request) if is_reusable else None

    def _get_revision(self) -> ModelRevision:
        """Return the model revision, detecting it on first use.

        In replay mode, only a local model's revision is detected.
        """
        with self._revision_lock:
            if self._revision is None:
                is_offline = self._context.cache_mode == CacheMode.REPLAY
                self._revision = self.backend.detect_revision(is_offline=is_offline)
            return self._revision

    def _send_request(self, identity: ModelIdentity, request: Request) -> Call:
        context = self._context
        if context.cache_mode == CacheMode.REPLAY:
            raise GenerationError(
                f"no answer to this prompt is recorded for {identity.model} at {identity.endpoint} with these "
                "parameters; use the recorded run's --fidelity-max-tokens, --fidelity-temperature and --fidelity-seed, "
                "or run without --fidelity-replay to request it"
            )

        def send_attempt() -> Call:
            # The run can be cancelled while the budget blocks this attempt.
            context.cancellation.raise_if_cancelled()
            return self.backend.complete_request(request)

        with context.cancellation.track_request():
            revision = self._get_revision()
            call = self._retry_policy.call_with_retry(partial(context.budget.charge_request, self.price, send_attempt))
            try:
                context.cache.store_call(identity, request, revision, call)
            except SetupError as error:
                # This call is billed, so it is still judged. No further request starts.
                context.storage_errors.append(str(error))
                context.cancellation.cancel(str(error))
        return call


def _ends_conversation(call: Call) -> bool:
    """Return whether reasoning consumed the entire token limit of `call`, which leaves no input for the next stage."""
    return call.truncated and not call.text.strip()


def _run_conversation(question: Question, complete_request: Callable[[Request], Call | None]) -> Iterator[Call]:
    """Yield the call of each stage of `question`, until the conversation ends or `complete_request` returns None."""
    messages = [Message(role="system", content=question.system)] if question.system else []
    for stage in question.stages:
        messages.append(Message(role="user", content=stage))
        call = complete_request(Request(question.problem, question.prompt, question.sample, tuple(messages)))
        if call is None:
            return
        yield call
        if _ends_conversation(call):
            return
        messages.append(Message(role="assistant", content=call.text))
