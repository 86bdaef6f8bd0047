"""The reference on one instance, with the derived data that is cached across answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pytest_optfidelity.ir.arrays import Floats, Mask
from pytest_optfidelity.ir.bound_propagation import Bounds, compute_implied_bounds
from pytest_optfidelity.ir.sparse_model import Model
from pytest_optfidelity.solvers.solver import Solver, SolveResult

SAMPLE_POINT_COUNT = 100
SEED = 0
# An infinite bound is replaced by the finite bound, or 0, offset by this multiple of the optimum's largest value.
SAMPLING_RANGE_FACTOR = 2.0


@dataclass(frozen=True, eq=False)
class Reference:
    model: Model
    # None for a comparison of two files, which requires no optimum.
    solution: SolveResult | None = None
    _variants: dict[bytes, Reference] = field(default_factory=dict, repr=False)

    @property
    def optimum(self) -> float | None:
        return self.solution.objective if self.solution else None

    @cached_property
    def is_decision(self) -> Mask:
        if self.model.is_from_linear_file:
            return np.ones(self.model.column_count, bool)
        return np.array([not column.is_auxiliary for column in self.model.columns])

    @cached_property
    def has_flexible_domain(self) -> Mask:
        if self.model.is_from_linear_file:
            return np.zeros(self.model.column_count, bool)
        return np.array([column.has_flexible_domain for column in self.model.columns])

    def apply_domains(self, is_integer: Mask, solver: Solver) -> Reference:
        """Return the reference with the integrality mask `is_integer` applied to its flexible-domain columns."""
        domains = np.where(self.has_flexible_domain, is_integer, self.model.domains)
        if (domains == self.model.domains).all():
            return self
        if domains.tobytes() not in self._variants:
            model = replace(self.model, domains=domains)
            self._variants[domains.tobytes()] = Reference(model, solver.solve_model(model))
        return self._variants[domains.tobytes()]

    @cached_property
    def sampling_bounds(self) -> Bounds:
        """Return the implied bounds, with each infinite bound replaced by a finite value."""
        lower, upper = compute_implied_bounds(
            replace(self.model, domains=np.where(self.has_flexible_domain, 0, self.model.domains))
        )
        optimal_point = (
            self.solution.point if self.solution and self.solution.point is not None else np.zeros(len(lower))
        )
        radius = np.ceil(SAMPLING_RANGE_FACTOR * max(np.abs(optimal_point).max(), 1.0))
        lower = np.where(np.isfinite(lower), lower, np.minimum(upper, 0) - radius)
        return Bounds(lower, np.where(np.isfinite(upper), upper, np.maximum(lower, 0) + radius))

    @cached_property
    def sample_points(self) -> Floats:
        """Return the seeded sample points for the RMSE metrics, as the columns of an array."""
        lower, upper = (side[:, None] for side in self.sampling_bounds)
        fractions = np.random.default_rng(SEED).random((SAMPLE_POINT_COUNT, self.model.column_count)).T
        is_integer = (self.model.is_integer & ~self.has_flexible_domain)[:, None]
        points: Floats = np.where(
            is_integer, np.floor(lower + fractions * (upper - lower + 1)), lower + fractions * (upper - lower)
        )
        for column, first, second in self.model.products:
            points[column] = points[first] * points[second]
        return points
