"""Validates, solves and mutation-tests a spec."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

from pytest_optfidelity.authoring.mutants import (
    FaultKind,
    Removal,
    Swap,
    iterate_partial_removals,
    iterate_swaps,
    list_removals,
)
from pytest_optfidelity.authoring.mutation_tester import MutantOutcome, MutationTester
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.ir.problem import Problem
from pytest_optfidelity.ir.symbolic_model import SymbolicModel
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.spec.loaded_spec import AcceptedModel, Spec
from pytest_optfidelity.spec.loader import load_and_solve_spec
from pytest_optfidelity.util.text import format_suggestion


@dataclass(frozen=True)
class Mutation:
    kind: FaultKind
    names: tuple[str, ...]
    change: str
    # The alternative reference that was changed, if not the main one.
    alternative: str | None
    revealed_by: int | None
    optimum_by: int | None


@dataclass(frozen=True)
class SpecFault:
    kind: FaultKind
    names: tuple[str, ...]
    line: int | None
    message: str


@dataclass
class CheckReport:
    path: str
    optima: list[float | None] = field(default_factory=list)
    faults: list[SpecFault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mutations: list[Mutation] = field(default_factory=list)
    # Each instance as it was loaded.
    data: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_valid(self) -> bool:
        return bool(self.optima)


def check_spec(path: Path, solver: Solver) -> CheckReport:
    try:
        spec = load_and_solve_spec(path, solver)
    except SpecError as error:
        is_in_spec = Path(error.path) == path
        fault = SpecFault(
            FaultKind.INVALID, (), error.line if is_in_spec else None, error.cause if is_in_spec else str(error)
        )
        return CheckReport(str(path), faults=[fault])
    report = CheckReport(str(path), [reference.optimum for reference in spec.references])
    report.data = [spec.problem.serialize_instance(data) for data in spec.problem.instances]
    if spec.is_optimum_only:
        report.optima = [None if optimum.value is None else float(optimum.value) for optimum in spec.expected_optima]
        report.notes.append("the spec has no reference model, so only an answer's optimum is checked")
        return report
    for accepted in spec.accepted:
        tester = MutationTester(spec, accepted, solver)
        _check_removals(tester, report)
        _check_swaps(tester, report)
    report.notes += _find_unused_parts(MutationTester(spec, spec.accepted[0], solver), report.mutations)
    report.notes += _build_notes(spec, report.mutations)
    return report


def _check_removals(tester: MutationTester, report: CheckReport) -> None:
    accepted = tester.accepted
    removals = list_removals(accepted)
    outcomes = {removal: tester.test_removal(removal) for removal in removals}
    for removal, outcome in outcomes.items():
        report.mutations.append(_make_mutation(removal, outcome, accepted))
        if not (outcome.revealed_by or removal.name in accepted.redundant or _is_already_reported(removal, report)):
            hint = "add an instance where" if tester.spec.problem.parameters else "change the numbers so that"
            advice = f"{hint} it matters, or list `{removal.name}` under `redundant`"
            # Line numbers in a model file do not refer to the spec.
            line = removal.line if accepted.symbolic_model else None
            report.faults.append(_make_undetected_fault(report.mutations[-1], line, outcome, advice))
    for name, line in accepted.redundant.items():
        # A variable and a family may share a name.
        instances = [outcome.revealed_by for removal, outcome in outcomes.items() if removal.name == name]
        if not instances:
            suggestion = format_suggestion(name, (removal.name for removal in removals))
            cause = f"not a constraint family, nor a binary or integer variable{suggestion}"
        elif all(instances):
            cause = f"needed: instance {instances[0]} reveals its removal"
        else:
            continue
        message = f"`{name}` is listed under `redundant`{_format_alternative_suffix(accepted)}, but is {cause}"
        report.faults.append(SpecFault(FaultKind.REDUNDANT, (name,), line, message))


def _check_swaps(tester: MutationTester, report: CheckReport) -> None:
    if (symbolic_model := tester.accepted.symbolic_model) is None:
        return
    used_names = _collect_parameter_names(symbolic_model)
    for swap in iterate_swaps(tester.spec.problem):
        if used_names.isdisjoint(swap.names):
            continue
        outcome = tester.test_swap(swap)
        if not outcome.revealed_by and tester.is_equivalent_swap(swap):
            continue
        report.mutations.append(_make_mutation(swap, outcome, tester.accepted))
        if not (outcome.revealed_by or _is_already_reported(swap, report)):
            condition = "it is not symmetric" if swap.kind == FaultKind.INDICES else "they differ"
            advice = f"add an instance where {condition}, and it matters"
            if swap.kind == FaultKind.INDICES and len(swap.first.sets) == 2 and len(set(swap.first.sets)) == 1:
                advice = f"add an instance where it is not symmetric, or list `{swap.first.name}` under `symmetric`"
            report.faults.append(_make_undetected_fault(report.mutations[-1], None, outcome, advice))


def _collect_parameter_names(symbolic_model: SymbolicModel) -> set[str]:
    statements = symbolic_model.objective, *symbolic_model.statements
    nodes = (node for statement in statements for node in (statement.body, *statement.quantifier))
    return {key.name for node in nodes for key in node.collect_values("parameter")}


def _find_unused_parts(tester: MutationTester, mutations: list[Mutation]) -> Iterator[str]:
    if (symbolic_model := tester.accepted.symbolic_model) is None:
        return
    detected_families = {item.names[0] for item in mutations if item.kind == FaultKind.FAMILY and item.revealed_by}
    for source, side, mutant in iterate_partial_removals(symbolic_model):
        if source.family in detected_families and not tester.test_symbolic_model(mutant).revealed_by:
            yield f"removing {side}`{source.text}` (line {source.line}) is undetected on every instance"
    used_names = {
        name
        for item in tester.spec.accepted
        if item.symbolic_model
        for name in _collect_parameter_names(item.symbolic_model)
    }
    yield from (f"no statement uses `{name}`" for name in tester.spec.problem.parameters if name not in used_names)


def _is_already_reported(mutant: Removal | Swap, report: CheckReport) -> bool:
    """Return whether `report` already contains the fault of `mutant`, a mutant of an alternative model."""
    is_main = report.mutations[-1].alternative is None
    return not is_main and any((fault.kind, fault.names) == (mutant.kind, mutant.names) for fault in report.faults)


def _format_alternative_suffix(accepted: AcceptedModel) -> str:
    return f" in the alternative `{accepted.name}`" if accepted.name else ""


def _make_mutation(mutant: Removal | Swap, outcome: MutantOutcome, accepted: AcceptedModel) -> Mutation:
    change = f"{mutant}{_format_alternative_suffix(accepted)}"
    return Mutation(mutant.kind, mutant.names, change, accepted.name, outcome.revealed_by, outcome.optimum_by)


def _make_undetected_fault(mutation: Mutation, line: int | None, outcome: MutantOutcome, advice: str) -> SpecFault:
    effect = (
        f"has an undecided verdict, as {outcome.undecided_reason}"
        if outcome.undecided_reason
        else "is undetected on every instance"
    )
    return SpecFault(mutation.kind, mutation.names, line, f"{mutation.change} {effect}; {advice}")


def _build_notes(spec: Spec, mutations: list[Mutation]) -> Iterator[str]:
    for instance_number, reference in enumerate(spec.references, 1):
        if reference.solution and reference.optimum is None:
            yield f"the reference is {reference.solution.status} on instance {instance_number}, as `optimum` declares"
    detected = [mutation for mutation in mutations if mutation.revealed_by]
    if missed := [mutation.change for mutation in detected if not mutation.optimum_by]:
        yield f"the optima alone would miss {', '.join(missed)}"
    if hidden := [mutation.change for mutation in detected if mutation.revealed_by != 1]:
        yield f"only hidden instances reveal {', '.join(hidden)}"
    for first, second in _find_equal_size_sets(spec.problem):
        yield f"`{first}` and `{second}` have equal sizes on every instance, so an answer that swaps them may pass"


def _find_equal_size_sets(problem: Problem) -> Iterator[tuple[str, str]]:
    for first, second in combinations(problem.sets, 2):
        if all(len(data.members[first]) == len(data.members[second]) for data in problem.instances):
            yield first, second
