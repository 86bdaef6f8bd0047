"""Runs the checks before the first billable request, and estimates the calls of a dry run."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.budget import estimate_tokens
from pytest_optfidelity.llm.client import CachingClient
from pytest_optfidelity.llm.protocol import Question
from pytest_optfidelity.runner.fidelity_test import FidelityTest
from pytest_optfidelity.runner.judge_service import JudgeService
from pytest_optfidelity.util.files import require_writable_directory

_CODE_REQUEST = re.compile(r"\b(python|code|script|gurobipy|pulp|pyomo)\b", re.IGNORECASE)


def run_preflight(
    tests: Sequence[FidelityTest], settings: Settings, clients: Mapping[str, CachingClient], judge: JudgeService
) -> set[str]:
    """Solve the references of `tests` and prepare `clients`.

    Raise every error that is detectable without a billable call.
    """
    require_writable_directory(settings.resolve_path("report"), "the report")
    wait_for_references = judge.submit_references(dict.fromkeys(test.spec for test in tests))
    billable_questions, recorded_llms = [], set()
    for name, questions in _group_questions(tests).items():
        client = clients[name]
        is_billable = not settings.replay and any(map(client.count_uncached_calls, questions))
        if is_billable or client.backend.identity is None:
            try:
                client.backend.prepare_questions(questions)
            except SetupError as error:
                raise SetupError(f"{name}: {error}") from None
        else:
            recorded_llms.add(name)
        if is_billable:
            require_writable_directory(settings.resolve_path("cache"), "the answers")
            billable_questions += questions
    wait_for_references()
    if any(map(_requests_code, billable_questions)):
        judge.check_sandbox()
    return recorded_llms


def estimate_calls(
    tests: Sequence[FidelityTest], settings: Settings, clients: Mapping[str, CachingClient]
) -> Iterator[str]:
    """Yield a summary line for each LLM with the number of uncached calls in `tests`."""
    seen_keys = set[object]()
    for name, questions in _group_questions(tests).items():
        client, call_count, token_count = clients[name], 0, 0
        for question in questions:
            # Identical requests share one answer.
            if (key := (repr(client.backend.identity), question.digest, question.sample)) not in seen_keys:
                seen_keys.add(key)
                call_count += (uncached_count := client.count_uncached_calls(question))
                token_count += uncached_count * estimate_tokens(question.system or "", *question.stages)
        state = "missing from the recordings" if settings.replay else "to pay for"
        size = f", with about {token_count} tokens of prompts" if call_count else ""
        yield f"{name}: {call_count} calls {state}, of {sum(len(item.stages) or 1 for item in questions)}{size}"


def _group_questions(tests: Sequence[FidelityTest]) -> dict[str, list[Question]]:
    questions = defaultdict[str, list[Question]](list)
    for test in tests:
        questions[test.test_id.llm] += [vote for sample in test.iterate_samples() for vote in sample.expand_votes()]
    return questions


def _requests_code(question: Question) -> bool:
    if question.part:
        return question.part == "code"
    return any(map(_CODE_REQUEST.search, (question.system or "", *question.stages)))
