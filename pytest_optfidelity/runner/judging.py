"""Implements the functions of `tasks`. This is the only module in `runner` that imports the solvers."""

import re
from functools import lru_cache
from time import monotonic

from pytest_optfidelity import api
from pytest_optfidelity.equivalence.judge import build_unreadable_result
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import Result, UndecidedCause, Verdict
from pytest_optfidelity.equivalence.voting import find_largest_equivalence_class
from pytest_optfidelity.errors import SetupError, SpecError, UnreadableAnswer
from pytest_optfidelity.frontends.dispatch import parse_answer
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.records.model_summary import summarize_model
from pytest_optfidelity.runner.judge_cache import JudgeCache
from pytest_optfidelity.runner.tasks import AnswerTask, JudgedAnswer, ReferenceInfo, ReferenceTask
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.spec.loaded_spec import Spec

# A task that took this fraction of the time limit may have had a step time out.
_MAX_CACHED_TIME_FRACTION = 0.1


def solve_reference(task: ReferenceTask, cache: JudgeCache) -> ReferenceInfo | SetupError:
    with cache.lock_entry(key := task.compute_key("info")):
        if cache.is_shared and (info := cache.load_entry(key, ReferenceInfo)):
            return info
        try:
            info = _describe_reference(_load_spec(task, cache), None)
        except SetupError as error:
            return error
        cache.store_entry(key, info)
    return info


def judge_with_cache(task: AnswerTask, cache: JudgeCache) -> JudgedAnswer:
    spec, start_time = _load_spec(task.reference, cache), monotonic()
    judged = judge_answers(task, spec)
    is_fast = monotonic() - start_time < _MAX_CACHED_TIME_FRACTION * task.reference.time_limit
    if is_fast and _is_reproducible(task, judged.result):
        cache.store_entry(task.compute_key(), judged)
    return judged


def _is_reproducible(task: AnswerTask, result: Result) -> bool:
    """Return whether `result` depends only on the cache key of `task`, and not on a resource limit or the host."""
    may_run_code = task.part != "math" and any(re.search(r"\bimport\s", str(answer)) for answer in task.answers)
    # A script that exceeds a limit of the sandbox is unreadable or undecided.
    if may_run_code and (task.unsafe_code or result.verdict in (Verdict.UNREADABLE, Verdict.UNDECIDED)):
        return result.undecided_cause == UndecidedCause.NO_REFERENCE and not task.unsafe_code
    is_limited = result.undecided_cause in (UndecidedCause.TIME_LIMIT, UndecidedCause.INTERNAL_ERROR)
    return not is_limited and result.status != "limit"


@lru_cache(64)
def _load_spec(task: ReferenceTask, cache: JudgeCache) -> Spec:
    if spec := cache.load_entry(key := task.compute_key("spec"), Spec):
        return spec
    spec = api.load_spec(task.path, solver=task.solver, time_limit=task.time_limit)
    if spec.digest != task.digest:
        raise SpecError(task.path, None, "the spec file was modified during the run")
    cache.store_entry(key, spec)
    return spec


def judge_answers(task: AnswerTask, spec: Spec) -> JudgedAnswer:
    solver, time_limit, index, vote = task.reference.solver, task.reference.time_limit, 0, None
    if len(task.answers) > 1:
        models = [_parse_vote_candidate(answer, spec, task) for answer in task.answers]
        majority = find_largest_equivalence_class(models, Solver(solver, time_limit))
        index = majority[0] if majority else 0
        vote = {"drawn": len(task.answers), "agreeing": len(majority), "kept": index}
    if isinstance(answer := task.answers[index], UnreadableAnswer):
        result, model = build_unreadable_result(answer), None
    else:
        result, model = api.score_with_model(
            spec, answer, part=task.part, solver=solver, time_limit=time_limit, unsafe_code=task.unsafe_code
        )
    references = _get_references(spec, result.alternative)
    is_detailed = result.verdict == Verdict.DIFFERENT
    reference_model = summarize_model(references[0].model, is_detailed=is_detailed) if references else None
    answer_model = summarize_model(model, is_detailed=is_detailed) if model else None
    return JudgedAnswer(
        index, vote, result, _describe_reference(spec, result.alternative), reference_model, answer_model
    )


def _get_references(spec: Spec, alternative: str | None) -> tuple[Reference, ...]:
    """Return the per-instance references of `alternative` in `spec`. The list is empty for an optimum-only spec."""
    return next((accepted.references for accepted in spec.accepted if accepted.name == alternative), ())


def _describe_reference(spec: Spec, alternative: str | None) -> ReferenceInfo:
    references = _get_references(spec, alternative)
    families = (source.family for reference in references for source in reference.model.sources)
    return ReferenceInfo(len(references or spec.expected_optima), tuple(dict.fromkeys(families)))


def _parse_vote_candidate(answer: str | UnreadableAnswer, spec: Spec, task: AnswerTask) -> Model | None:
    """Parse `answer` without the variables of `spec`, so that the vote is independent of the reference."""
    if isinstance(answer, UnreadableAnswer):
        return None
    try:
        return parse_answer(answer, spec.problem, (), task.part, task.unsafe_code, spec.description).models[0]
    except UnreadableAnswer:
        return None
