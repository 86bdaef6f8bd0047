"""Loads a spec: validates it, then grounds and solves its references on every instance."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np

from pytest_optfidelity.config.terms import Terms
from pytest_optfidelity.equivalence.optimum_check import ExpectedOptimum
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.ir.problem import InstanceData, Problem
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.spec.loaded_spec import AcceptedModel, Spec
from pytest_optfidelity.spec.metadata import ParsedSpec, SpecMetadata, compute_digest
from pytest_optfidelity.spec.model_file import MODEL_FILE_SUFFIXES, parse_reference_file, strip_gzip_suffix
from pytest_optfidelity.spec.reference_builder import build_symbolic_model, ground_reference
from pytest_optfidelity.spec.variants import ModelVariant
from pytest_optfidelity.spec.yaml_loader import KeyPath
from pytest_optfidelity.util.files import read_text_file

DRAWS_PER_INSTANCE = 50
_RANDOM_INSTANCE_SUFFIX = " on a random instance"


class NoOptimumError(SpecError):
    """Raised when the reference is infeasible or unbounded."""

    status: SolveStatus


def load_and_solve_spec(path: Path, solver: Solver) -> Spec:
    if strip_gzip_suffix(path).suffix.lower() in MODEL_FILE_SUFFIXES:
        text = read_text_file(path)
        reference = _solve_reference(parse_reference_file(path, text), solver, path, None, "the reference", "")
        title = strip_gzip_suffix(path).stem
        metadata = SpecMetadata(path, compute_digest(text), title, None, (), "", Problem(), Terms(), None, False)
        return Spec(**vars(metadata), accepted=(AcceptedModel((reference,)),))
    parsed = ParsedSpec(path)
    problem = parsed.metadata.problem
    optima = [_read_expected_optima(parsed, index) for index in range(len(problem.instances))]
    if parsed.metadata.is_optimum_only:
        for key_path in [("instances", index) for index, expected in enumerate(optima) if not expected]:
            raise parsed.document.make_error(
                key_path, "a spec without a reference requires an `optimum` for each instance"
            )
        if parsed.spec_file.random:
            raise parsed.document.make_error(
                ("random",), "`random` requires a reference model, to compute the optimum of each random instance"
            )
        expected_optima = tuple(next(iter(expected.values())) for expected in optima)
        return Spec(**vars(parsed.metadata), accepted=(), expected_optima=expected_optima)
    builders = [_VariantBuilder(parsed, variant, solver) for variant in parsed.variants]
    solved_instances = []
    for index, data in enumerate(problem.instances):
        location: KeyPath = ("instances", index) if parsed.spec_file.instances else ()
        status = next(
            (optimum.status for optimum in optima[index].values() if optimum.value is None), SolveStatus.OPTIMAL
        )
        instance_suffix = f" on instance {index + 1}" if location else ""
        references = [builder.solve_instance(data, location, instance_suffix, status) for builder in builders]
        solved_instances.append((data, references))
        for optimum_path, expected in optima[index].items():
            if expected.value is not None and not matches_reference(expected, references[0], solver):
                actual = "none" if references[0].optimum is None else f"{references[0].optimum:.10g}"
                raise parsed.document.make_error(
                    optimum_path, f"`optimum` is {expected}, but the reference's optimum is {actual}"
                )
    instances, references_by_instance = zip(*solved_instances, *_draw_solvable_instances(parsed, builders), strict=True)
    metadata = replace(parsed.metadata, problem=replace(problem, instances=instances))
    accepted = map(
        _VariantBuilder.build_accepted_model, builders, zip(*references_by_instance, strict=True), strict=True
    )
    return Spec(**vars(metadata), accepted=tuple(accepted))


def matches_reference(expected: ExpectedOptimum, reference: Reference, solver: Solver) -> bool:
    """Return whether `reference` has the `expected` optimum, under either domain if the spec accepts two."""
    masks = (np.full(reference.model.column_count, is_integer) for is_integer in (True, False))
    return any(expected.matches_value(reference.apply_domains(mask, solver).optimum) for mask in masks)


def _read_expected_optima(parsed: ParsedSpec, index: int) -> dict[KeyPath, ExpectedOptimum]:
    """Return the `optimum` entries of instance `index` by key path. The top-level entry applies to instance 0."""
    spec_file = parsed.spec_file
    values: dict[KeyPath, float | str | None] = {("optimum",): None if index else spec_file.optimum}
    values |= {("instances", index, "optimum"): spec_file.instances[index].optimum} if spec_file.instances else {}
    return {
        key_path: ExpectedOptimum(SolveStatus(value))
        if isinstance(value, str)
        else ExpectedOptimum(SolveStatus.OPTIMAL, Decimal(parsed.document.get_scalar_text(key_path)))
        for key_path, value in values.items()
        if value is not None
    }


class _VariantBuilder:
    """Grounds and solves the main reference or one alternative."""

    def __init__(self, parsed: ParsedSpec, variant: ModelVariant, solver: Solver) -> None:
        self._parsed, self._variant, self._document, self._solver = parsed, variant, parsed.document, solver
        problem = parsed.metadata.problem
        self._symbolic_model = None if variant.reference else build_symbolic_model(variant, problem, parsed.document)

    def solve_instance(
        self, data: InstanceData, key_path: KeyPath, instance_suffix: str, expected: SolveStatus = SolveStatus.OPTIMAL
    ) -> Reference:
        variant, document = self._variant, self._document
        if self._symbolic_model:
            model = ground_reference(
                self._symbolic_model, self._parsed.metadata.problem, data, document, instance_suffix
            )
        elif variant.is_script:
            from pytest_optfidelity.spec.reference_script import run_reference_script

            model = run_reference_script(self._parsed, variant, data, instance_suffix)
        else:
            assert variant.reference is not None
            model = parse_reference_file(*document.read_referenced_file(*variant.reference))
        line = document.get_line(key_path or (*variant.key_path, "reference" if variant.reference else "constraints"))
        subject = f"the alternative `{variant.name}`" if variant.name else "the reference"
        return _solve_reference(model, self._solver, document.path, line, subject, instance_suffix, expected)

    def build_accepted_model(self, references: Sequence[Reference]) -> AcceptedModel:
        variables = tuple(variable.declaration for variable in self._variant.variables.values())
        redundant = {name: self._document.get_line(key_path) for name, key_path in self._variant.redundant.items()}
        return AcceptedModel(tuple(references), self._variant.name, variables, self._symbolic_model, redundant)


def _draw_solvable_instances(
    parsed: ParsedSpec, builders: Sequence[_VariantBuilder]
) -> Iterator[tuple[InstanceData, list[Reference]]]:
    """Yield random instances of `parsed` that have an optimum.

    A timeout raises an error, to keep the draws reproducible.
    """
    if (random := parsed.spec_file.random) is None:
        return
    kept_count, max_attempt_count = 0, DRAWS_PER_INSTANCE * random.count
    causes: Counter[str] = Counter()
    for attempt in range(max_attempt_count):
        data = parsed.instance_reader.draw_instance(attempt)
        try:
            yield data, [builder.solve_instance(data, ("random",), _RANDOM_INSTANCE_SUFFIX) for builder in builders]
        except NoOptimumError as error:
            causes[error.cause.removesuffix(_RANDOM_INSTANCE_SUFFIX)] += 1
            continue
        if (kept_count := kept_count + 1) == random.count:
            return
    cause, count = causes.most_common(1)[0]
    summary = f"only {kept_count} of {max_attempt_count} random draws have an optimum, and `count` is {random.count}"
    raise parsed.document.make_error(("random",), f"{summary}: {cause} on {count} draws. Adjust the ranges in `random`")


def _solve_reference(
    model: Model,
    solver: Solver,
    path: Path,
    line: int | None,
    subject: str,
    instance_suffix: str,
    expected: SolveStatus = SolveStatus.OPTIMAL,
) -> Reference:
    solution = solver.solve_model(model)
    if solution.status == SolveStatus.LIMIT:
        raise SpecError(path, line, f"{subject} was not solved within {solver.time_limit:g} s{instance_suffix}")
    if solution.status == SolveStatus.NUMERICAL_FAILURE:
        raise SpecError(
            path, line, f"{subject} caused a numerical failure in the {solver.name} solver{instance_suffix}"
        )
    if solution.status != expected != SolveStatus.OPTIMAL:
        actual = "has an optimum" if solution.status == SolveStatus.OPTIMAL else f"is {solution.status}"
        raise SpecError(path, line, f"`optimum` is {expected}, but {subject} {actual}{instance_suffix}")
    if solution.status != expected:
        error = NoOptimumError(path, line, f"{subject} is {solution.status}{instance_suffix}")
        error.status = solution.status
        raise error
    return Reference(model, solution)
