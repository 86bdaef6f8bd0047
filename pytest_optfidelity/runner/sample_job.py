"""Generates and judges one sample, and builds its record."""

import platform
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache
from importlib.metadata import version

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.equivalence.result import CALL_METRICS, METRICS
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.client import CachingClient
from pytest_optfidelity.llm.protocol import Call, GenerationError, Question
from pytest_optfidelity.llm.redaction import get_environment_secrets, redact_secrets
from pytest_optfidelity.records.record import Record
from pytest_optfidelity.runner.fidelity_test import FidelityTest
from pytest_optfidelity.runner.hooks import Hooks
from pytest_optfidelity.runner.judge_service import JudgeService
from pytest_optfidelity.runner.tasks import JudgedAnswer

_CALL_KEYS = [call_field.name for call_field in fields(Call)]


class SampleJob:
    """Generates and judges one sample. The record includes every completed call, even after an error."""

    def __init__(
        self, test: FidelityTest, question: Question, settings: Settings, hooks: Hooks, judge: JudgeService
    ) -> None:
        self._test, self._question, self._settings, self._hooks, self._judge = test, question, settings, hooks, judge
        # The calls of each conversation. A vote has several conversations.
        self._conversations: list[list[Call]] = []
        self._get_judged_answer: Callable[[], JudgedAnswer] | None = None
        self._judged_texts: Sequence[object] = ()
        self._error: BaseException | None = None

    @property
    def is_fatal(self) -> bool:
        """Return whether the job ended with an error that would also occur in every later job."""
        return isinstance(self._error, SetupError)

    def request_answers(self, client: CachingClient) -> None:
        """Generate the answers with `client` and submit them for judging, without blocking on the verdict.

        Thread-safe.
        """
        try:
            for question in self._question.expand_votes():
                self._conversations.append([])
                self._conversations[-1].extend(client.generate_calls(question))
            answers = [self._hooks.translate_answer(calls[-1].text, self._question) for calls in self._conversations]
            self._judged_texts = answers
            self._get_judged_answer = self._judge.submit_answers(self._test.spec, answers, self._question.part)
        except BaseException as error:  # A hook's SystemExit would end the thread, and the test would wait forever.
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            self._error = error

    def build_record(self) -> Record:
        """Wait for the verdict, and return the record without its test outcome."""
        record = self._build_unjudged_record()
        if self._get_judged_answer is not None:
            try:
                return self._add_verdict(record, self._get_judged_answer())
            except Exception as error:
                self._error = error
        assert self._error is not None
        return replace(record, error=_format_error(self._error))

    def _build_unjudged_record(self) -> Record:
        test, settings, info = self._test, self._settings, self._judge.reference_infos[self._test.spec.path]
        calls = [call for conversation in self._conversations for call in conversation]
        has_answer = self._get_judged_answer is not None
        return Record(
            *test.test_id,
            sample=self._question.sample,
            difficulty=test.spec.difficulty,
            tags=test.spec.tags,
            required=test.contract.requirements,
            suite={metric: threshold.model_dump(exclude_none=True) for metric, threshold in settings.suite.items()},
            metrics=dict.fromkeys(METRICS) | {name: _sum_calls(name, calls) for name in CALL_METRICS if has_answer},
            answer=self._conversations[0][-1].text if has_answer else None,
            truncated=any(call.truncated for call in calls),
            calls=tuple({key: getattr(call, key) for key in _CALL_KEYS} for call in calls),
            instances=info.instance_count,
            components=info.components,
            spec_hash=test.spec.digest,
            prompt_hash=self._question.digest if any(call.messages for call in calls) else None,
            judging={
                "solver": settings.solver,
                "time_limit": settings.time_limit,
                "unsafe_code": settings.unsafe_code,
                "part": self._question.part,
            },
            optfidelity_version=_get_version("pytest-optfidelity"),
            versions=_get_library_versions(settings.solver),
        )

    def _add_verdict(self, record: Record, judged: JudgedAnswer) -> Record:
        calls = self._conversations[judged.index]
        # The offsets of spans refer to a reader hook's output, which the record does not have.
        is_translated = self._judged_texts[judged.index] != calls[-1].text
        record = replace(
            record,
            result=replace(judged.result, spans=()) if is_translated else judged.result,
            metrics={**record.metrics, **judged.result.metrics},
            answer=calls[-1].text,
            truncated=any(call.truncated for call in calls),
            vote=judged.vote,
            components=judged.reference_info.components,
            reference_model=judged.reference_model,
            answer_model=judged.answer_model,
        )
        return self._test.contract.check_record(self._hooks.add_custom_metrics(record))


_get_version = cache(version)


@cache
def _get_library_versions(solver: str) -> dict[str, str]:
    libraries = "numpy", "scipy", "gurobipy" if solver == "gurobi" else "ortools"
    return {"python": platform.python_version(), **{name: version(name) for name in libraries}}


def _sum_calls(metric: str, calls: Sequence[Call]) -> float | None:
    values = [getattr(call, metric) for call in calls]
    return None if None in values else sum(values)


def _format_error(error: BaseException) -> str:
    if isinstance(error, GenerationError | SetupError):
        return str(error)
    trace = "".join(traceback.format_exception(error))
    return redact_secrets(f"an exception in pytest-optfidelity or in a hook:\n{trace}", get_environment_secrets())
