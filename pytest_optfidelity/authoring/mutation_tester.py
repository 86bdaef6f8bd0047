"""Judges one mutant of a reference on each instance."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from pytest_optfidelity.authoring.mutants import Removal, Swap, list_removals
from pytest_optfidelity.equivalence.instance import judge_instance
from pytest_optfidelity.equivalence.reference import Reference
from pytest_optfidelity.equivalence.result import Verdict
from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.ir.arrays import Floats
from pytest_optfidelity.ir.grounding import ground_model
from pytest_optfidelity.ir.problem import InstanceData
from pytest_optfidelity.ir.sparse_model import TOLERANCE, Model
from pytest_optfidelity.ir.symbolic_model import SymbolicModel
from pytest_optfidelity.solvers.solver import Solver, SolveResult
from pytest_optfidelity.spec.loaded_spec import AcceptedModel, Spec
from pytest_optfidelity.spec.reference_builder import bind_instance_data

SEED = 0
# The mutant and its optimum on an instance; None if the mutant is incompatible with the data.
_MutantSolver = Callable[[int], tuple[Model, SolveResult] | None]


@dataclass(frozen=True)
class MutantOutcome:
    # The first instance (1-based) with the verdict `different`, and the first with a changed optimum.
    revealed_by: int | None
    optimum_by: int | None
    # The reason for an `undecided` verdict, if no instance was `different`.
    undecided_reason: str = ""


@dataclass(frozen=True)
class MutationTester:
    spec: Spec
    # The model to mutate.
    accepted: AcceptedModel
    solver: Solver

    def test_removal(self, removal: Removal) -> MutantOutcome:
        """Test `removal`. If a variable accepts either domain, detection under one of them is sufficient."""
        # An alternative that omits the family accepts its removal by design.
        accepted_models = [item for item, removals in self._removals.items() if removal in removals]

        def test_removal_under_domain(is_integer: bool) -> MutantOutcome:
            references = [
                item.apply_domains(np.full(item.model.column_count, is_integer), self.solver)
                for item in self.accepted.references
            ]
            return self._test_mutant(
                lambda index: removal.mutate_model(references[index].model), references, accepted_models
            )

        outcome = test_removal_under_domain(False)
        has_choice = any(item.has_flexible_domain.any() for item in self.accepted.references)
        return test_removal_under_domain(True) if has_choice and not outcome.revealed_by else outcome

    def test_swap(self, swap: Swap) -> MutantOutcome:
        def build_mutant(index: int) -> Model:
            return self._ground_model(self.accepted, swap.mutate_data(self.spec.problem.instances[index]))

        return self._test_mutant(build_mutant, self.accepted.references, self.spec.accepted)

    def test_symbolic_model(self, mutant: SymbolicModel) -> MutantOutcome:
        def build_mutant(index: int) -> Model:
            return ground_model(mutant, bind_instance_data(self.spec.problem, self.spec.problem.instances[index]))

        return self._test_mutant(build_mutant, self.accepted.references, [self.accepted])

    def is_equivalent_swap(self, swap: Swap) -> bool:
        """Return whether `swap` yields an equivalent model on any data, so that no instance can detect it."""
        return any(
            self._is_equivalent_on_any_data(accepted, swap)
            for accepted in self.spec.accepted
            if accepted.symbolic_model
        )

    @cached_property
    def _removals(self) -> dict[AcceptedModel, list[Removal]]:
        return {accepted: list_removals(accepted) for accepted in self.spec.accepted}

    def _is_equivalent_on_any_data(self, accepted: AcceptedModel, swap: Swap) -> bool:
        for data, may_be_infeasible in self._generate_probe_data(swap):
            with suppress(UnreadableAnswer):
                reference, mutant = (
                    self._ground_model(accepted, data),
                    self._ground_model(self.accepted, swap.mutate_data(data)),
                )
                verdict = judge_instance(
                    Reference(reference), mutant, None, self.solver, with_diagnostics=False
                ).verdict
                # On a tree network, reversed costs only shift the objective, which is not true of a general network.
                if swap.is_reversal and accepted is self.accepted and not np.allclose(reference.cost, mutant.cost):
                    return False
                if verdict == Verdict.DIFFERENT or (verdict == Verdict.UNDECIDED and not may_be_infeasible):
                    return False
        return True

    def _generate_probe_data(self, swap: Swap) -> Iterator[tuple[InstanceData, bool]]:
        """Yield `(data, may_be_infeasible)` for `swap`, with real-valued, shifted and binary parameter values."""
        random = np.random.default_rng(SEED)
        parameters = self.spec.problem.parameters

        def perturb_values(values: Floats) -> Floats:
            return np.asarray(values + (np.abs(values) + 1) * random.uniform(0.05, 0.3, values.shape))

        def transform_data(
            data: InstanceData, names: tuple[str, ...], transform: Callable[[Floats], Floats]
        ) -> InstanceData:
            values = {name: np.asarray(transform(data.values[name]), float) for name in names}
            values |= {name: np.maximum(item, item.T) for name, item in values.items() if parameters[name].is_symmetric}
            return replace(data, values={**data.values, **values})

        data = max(self.spec.problem.instances, key=lambda item: min(item.values[swap.first.name].size, 9))
        yield transform_data(data, swap.names, perturb_values), False
        yield transform_data(data, swap.names[:1], lambda values: values + 1), False
        for _ in range(2):
            yield (
                transform_data(data, swap.names, lambda values: np.asarray(random.integers(0, 2, values.shape), float)),
                False,
            )
        yield transform_data(data, tuple(parameters), perturb_values), True

    def _ground_model(self, accepted: AcceptedModel, data: InstanceData) -> Model:
        assert accepted.symbolic_model is not None
        return ground_model(accepted.symbolic_model, bind_instance_data(self.spec.problem, data))

    def _test_mutant(
        self,
        build_mutant: Callable[[int], Model],
        originals: Sequence[Reference],
        accepted_models: Sequence[AcceptedModel],
    ) -> MutantOutcome:
        @cache
        def solve_mutant(index: int) -> tuple[Model, SolveResult] | None:
            try:
                model = build_mutant(index)
            except UnreadableAnswer:
                return None
            return model, self.solver.solve_model(model)

        changed_instances = (
            index + 1
            for index, original in enumerate(originals)
            if _changes_optimum(solve_mutant(index), original.optimum)
        )
        by_optimum = next(changed_instances, None)
        # The mutant is undetected if any accepted model matches it.
        outcomes = []
        for accepted in accepted_models:
            outcomes.append(self._judge_mutant(solve_mutant, accepted, by_optimum))
            if not outcomes[-1].revealed_by:
                return outcomes[-1]
        return max(outcomes, key=lambda outcome: outcome.revealed_by or 0)

    def _judge_mutant(
        self, solve_mutant: _MutantSolver, accepted: AcceptedModel, by_optimum: int | None
    ) -> MutantOutcome:
        undecided_reason = ""
        for index, reference in enumerate(accepted.references):
            if (solved_mutant := solve_mutant(index)) is None:
                return MutantOutcome(index + 1, by_optimum)
            judgement = judge_instance(reference, *solved_mutant, self.solver, with_diagnostics=False)
            if judgement.verdict == Verdict.DIFFERENT:
                return MutantOutcome(index + 1, by_optimum)
            if judgement.verdict == Verdict.UNDECIDED:
                undecided_reason = undecided_reason or f"{judgement.reason} (instance {index + 1})"
        return MutantOutcome(None, by_optimum, undecided_reason)


def _changes_optimum(solved_mutant: tuple[Model, SolveResult] | None, optimum: float | None) -> bool:
    if solved_mutant is None:
        return True
    status, objective, _ = solved_mutant[1]
    if objective is None or optimum is None:
        return not status.is_inconclusive and (objective is None) != (optimum is None)
    return abs(objective - optimum) > TOLERANCE * max(abs(optimum), 1)
