"""The public Python API."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_optfidelity.equivalence.alternatives import judge_against_alternatives
from pytest_optfidelity.equivalence.interpretations import check_unique_model, judge_interpretations
from pytest_optfidelity.equivalence.judge import build_unreadable_result, compare_models
from pytest_optfidelity.equivalence.optimum_check import judge_optimum
from pytest_optfidelity.equivalence.result import Result, Verdict
from pytest_optfidelity.errors import AmbiguousAnswer, SpecError, UnreadableAnswer
from pytest_optfidelity.frontends.dispatch import Part, parse_answer, parse_model_file
from pytest_optfidelity.frontends.model_files.lp_writer import write_lp
from pytest_optfidelity.frontends.parse_result import ParseResult
from pytest_optfidelity.ir.assumption import Assumption
from pytest_optfidelity.ir.problem import Problem
from pytest_optfidelity.ir.span import Span
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.reporting.result_text import format_result
from pytest_optfidelity.solvers.solver import DEFAULT_TIME_LIMIT, Solver
from pytest_optfidelity.spec.model_file import parse_reference_file
from pytest_optfidelity.util.files import read_text_file

if TYPE_CHECKING:
    from pytest_optfidelity.spec.loaded_spec import Spec

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class ParsedAnswer:
    """The sparse model that was parsed from an answer."""

    model: Model
    assumptions: tuple[Assumption, ...] = ()
    _build_spans: Callable[[], Sequence[Span]] = field(default=tuple, repr=False)

    @cached_property
    def spans(self) -> Sequence[Span]:
        """Return the spans of a math answer, each with its character offsets and its disposition."""
        return self._build_spans()

    def to_lp(self) -> str:
        return write_lp(self.model)


def load_spec(path: FilePath, *, solver: str = "ortools", time_limit: float = DEFAULT_TIME_LIMIT) -> Spec:
    """Validate the YAML, LP or MPS file at `path`, and solve its reference on every instance. Raises `SpecError`."""
    from pytest_optfidelity.spec.loader import load_and_solve_spec

    return load_and_solve_spec(Path(path), Solver(solver, time_limit))


def score(
    spec: Spec,
    answer: str,
    *,
    part: Part | None = None,
    solver: str = "ortools",
    time_limit: float = DEFAULT_TIME_LIMIT,
    unsafe_code: bool = False,
) -> Result:
    """Judge the text `answer` against `spec`. A malformed answer gets a verdict, and raises no exception."""
    return score_with_model(spec, answer, part=part, solver=solver, time_limit=time_limit, unsafe_code=unsafe_code)[0]


def score_with_model(
    spec: Spec, answer: str, *, part: Part | None, solver: str, time_limit: float, unsafe_code: bool
) -> tuple[Result, Model | None]:
    """Return the result of `score` for `spec` and `answer`, and the answer's model on the visible instance."""
    configured_solver = Solver(solver, time_limit)
    try:
        parsed = parse_for_spec(answer, spec, part, unsafe_code)
    except UnreadableAnswer as error:
        return build_unreadable_result(error), None

    def judge_models(models: Sequence[Model]) -> Result:
        if spec.is_optimum_only:
            return judge_optimum(spec.expected_optima, models, configured_solver)
        return judge_against_alternatives(
            {variant.name: variant.references for variant in spec.accepted}, models, configured_solver
        )

    result = judge_interpretations(parsed, judge_models, configured_solver)
    if (
        parsed.instantiation
        and compare_models(parsed.models[0], parsed.instantiation, configured_solver).verdict == Verdict.DIFFERENT
    ):
        note = "The answer's model with numbers disagrees with its general model, which is the one judged."
        result = replace(result, notes=(*result.notes, note))
    return result, parsed.models[0]


def read_answer(
    answer: str, *, spec: Spec | None = None, part: Part | None = None, unsafe_code: bool = False
) -> ParsedAnswer:
    """Parse `answer` with its own data, or with the visible instance of `spec`. Raises `UnreadableAnswer`."""
    parsed = parse_for_spec(answer, spec, part, unsafe_code)
    check_unique_model(parsed, Solver())
    return ParsedAnswer(parsed.models[0], parsed.assumptions, parsed.build_spans)


def parse_for_spec(answer: str, spec: Spec | None, part: Part | None, unsafe_code: bool) -> ParseResult:
    """Return every interpretation of `answer`, using the data and the description of `spec` if it is given."""
    if spec is None:
        return parse_answer(answer, Problem(), (), part, unsafe_code)
    return parse_answer(answer, spec.problem, spec.all_variables, part, unsafe_code, spec.description)


def diff(
    reference: FilePath, candidate: FilePath, *, solver: str = "ortools", time_limit: float = DEFAULT_TIME_LIMIT
) -> Result:
    """Compare the LP or MPS files `reference` and `candidate`, without solving for their optima."""
    texts = read_text_file(Path(reference)), read_text_file(Path(candidate))
    try:
        reference_model, candidate_model = parse_reference_file(Path(reference), texts[0]), parse_model_file(texts[1])
    except SpecError as error:
        if isinstance(error.__context__, AmbiguousAnswer):
            return Result(Verdict.UNDECIDED, reason=str(error))
        raise
    except UnreadableAnswer as error:
        return build_unreadable_result(error)
    return compare_models(reference_model, candidate_model, Solver(solver, time_limit))


def assert_equivalent(
    reference: FilePath, candidate: FilePath, *, solver: str = "ortools", time_limit: float = DEFAULT_TIME_LIMIT
) -> None:
    """Raise `AssertionError` with the findings and the witness unless `reference` and `candidate` are equivalent."""
    __tracebackhide__ = True
    result = diff(reference, candidate, solver=solver, time_limit=time_limit)
    if result.verdict != Verdict.EQUIVALENT:
        raise AssertionError(f"{candidate} against {reference}\n{format_result(result)}")
