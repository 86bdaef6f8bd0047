"""Checks with z3 whether a point of one model is infeasible in the other for all values of the auxiliary variables.

The query is exact, in quantified linear real arithmetic. A quantified integer is encoded in Booleans over a finite
range. This only restricts the target model, so `unsat` remains a proof, and the caller verifies every counterexample.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from time import monotonic

import numpy as np
import z3
from scipy.sparse import csr_array

from pytest_optfidelity.equivalence.canonical_form import BIG_M_RATIO
from pytest_optfidelity.equivalence.model_pair import AnalyzedModel
from pytest_optfidelity.equivalence.proof.batch_evaluation import compute_min_coefficients, label_blocks
from pytest_optfidelity.ir.arrays import Floats, Ints, Mask
from pytest_optfidelity.ir.sparse_model import get_entry_rows, take_rows
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import InconclusiveSolve

# The number of bits for a quantified integer that has no finite bound.
UNBOUNDED_BIT_COUNT = 12
_SINGLE_REAL_QUANTIFIER = re.compile(r"forall \(\(\w+ Real\)\)")


@dataclass(frozen=True, eq=False)
class ContainmentQuery:
    """A query: for each point of `source`, `target_rows` are feasible with `target cost <= factor * cost + shift`."""

    source: AnalyzedModel
    target: AnalyzedModel
    # The target columns that take the source's values. The others are quantified.
    is_parameter: Mask
    is_decision: Mask
    # The indices of the target's model rows that are not known to hold.
    target_rows: Ints
    # z3's deterministic limit for each check; 0 is no limit.
    resource_limit: int
    factor: float = 1.0
    shift: float = 0.0
    # Consider only the decisions that the target allows, and so compare only the objective values.
    assume_feasible: bool = False

    def find_counterexample(self, margin: float, value_scale: float, deadline: float) -> Floats | None:
        """Return a source point that violates the query by the relative `margin`, or None if there is none."""
        source = _Encoder(self.source, "p")
        assertions = source.encode_rows(range(self.source.model.row_count))
        terms = {column: source.get_term(column) for column in np.flatnonzero(self.is_parameter).tolist()}
        declarations = []
        if self.assume_feasible:
            copy = _Encoder(
                self.target, "c", {column: term for column, term in terms.items() if self.is_decision[column]}
            )
            assertions += copy.encode_rows(range(self.target.model.row_count))
            declarations = copy.declarations
        cost = source.encode_cost(constant=self.source.model.sign * self.source.model.offset)
        bound = f"(+ (* {_format_real(self.factor)} {cost}) {_format_real(self.shift)} "
        bound += f"{_format_real(margin * value_scale)})"
        prefix = "".join(f"(declare-const {item})" for item in [*source.declarations, *declarations])
        prefix += f"(assert (and true {' '.join(assertions)}))"
        for formula in self._iterate_violations(terms, bound, margin):
            if (
                point := source.solve_formula(prefix + formula, deadline - monotonic(), self.resource_limit)
            ) is not None:
                return point
        return None

    def _iterate_violations(self, terms: dict[int, str], bound: str, margin: float) -> Iterator[str]:
        """Yield one formula for the infeasibility of each independent block, then one for an objective above `bound`.

        The objective exceeds `bound` if each block's cost exceeds a value `w`, and those values sum to `bound`. This
        keeps each quantifier within one block.
        """
        target, matrix = self.target, take_rows(self.target.model.matrix, self.target_rows)
        row_labels, column_labels = label_blocks(matrix, ~self.is_parameter)
        cost_labels = np.unique(column_labels[(target.cost != 0) & ~self.is_parameter]).tolist()

        def encode_block(label: int, cost_limit: str = "") -> str:
            encoder = _Encoder(target, "q", terms, is_quantified=True)
            conditions = encoder.encode_rows(self.target_rows[row_labels == label].tolist(), margin)
            if cost_limit:
                conditions.append(
                    f"(<= {encoder.encode_cost((column_labels == label) & ~self.is_parameter)} {cost_limit})"
                )
            formula = f"(not (and true {' '.join(conditions)}))"
            variables = " ".join(f"({item})" for item in encoder.declarations)
            return f"(assert (forall ({variables}) {formula}))" if variables else f"(assert {formula})"

        labels = np.unique(row_labels[~self._mark_satisfiable_rows(matrix)]).tolist()
        for label in labels if not self.assume_feasible else ():
            if [label] != cost_labels:
                yield encode_block(label)
        parameter_cost = _Encoder(target, "q", terms).encode_cost(self.is_parameter)
        remainder = f"(- {bound} {parameter_cost} {_format_real(target.model.sign * target.model.offset)})"
        if len(cost_labels) <= 1:
            yield encode_block(cost_labels[0], remainder) if cost_labels else f"(assert (< {remainder} 0.0))"
        else:
            blocks = "".join(
                f"(declare-const w{label} Real){encode_block(label, f'w{label}')}" for label in cost_labels
            )
            yield f"{blocks}(assert (>= (+ {' '.join(f'w{label}' for label in cost_labels)}) {remainder}))"

    def _mark_satisfiable_rows(self, matrix: csr_array) -> Mask:
        """Mark the target rows in `matrix` with a continuous quantified column that no row bounds in one direction.

        A large enough value of that column satisfies them, as for `z` in `z >= x` and `z >= -x`.
        """
        model, rows = self.target.model, get_entry_rows(matrix)
        has_lower, has_upper = (np.isfinite(side[self.target_rows])[rows] for side in (model.lower, model.upper))
        up_lock_counts, down_lock_counts = (
            np.bincount(matrix.indices, np.where(is_increasing, has_upper, has_lower), model.column_count)
            for is_increasing in (matrix.data > 0, matrix.data < 0)
        )
        is_unlocked = ((up_lock_counts == 0) | (down_lock_counts == 0)) & ~self.is_parameter & ~model.is_integer
        return np.bincount(rows, is_unlocked[matrix.indices] & (matrix.data != 0), len(self.target_rows)) > 0


class _Encoder:
    """Writes the rows and the objective of one model as SMT-LIB terms."""

    def __init__(
        self, side: AnalyzedModel, prefix: str, terms: dict[int, str] | None = None, is_quantified: bool = False
    ) -> None:
        self._side, self._prefix, self._is_quantified = side, prefix, is_quantified
        self._terms = dict(terms or {})
        self.declarations: list[str] = []

    @cached_property
    def _context(self) -> z3.Context:
        # A z3 context is not thread-safe, so each query has its own.
        return z3.Context()

    def get_term(self, column: int) -> str:
        if column not in self._terms:
            self._terms[column] = self._declare_column(column)
        return self._terms[column]

    def _declare_column(self, column: int) -> str:
        name, side = f"{self._prefix}{column}", self._side
        if not side.model.is_integer[column]:
            self.declarations.append(f"{name} Real")
            return name
        if side.is_binary[column]:
            self.declarations.append(f"{name} Bool")
            return f"(ite {name} 1.0 0.0)"
        if not self._is_quantified:
            self.declarations.append(f"{name} Int")
            return f"(to_real {name})"
        lower, upper = (float(bound[column]) for bound in side.implied_bounds)
        bit_count = int(max(upper - lower, 0)).bit_length() if np.isfinite(upper - lower) else UNBOUNDED_BIT_COUNT
        origin = lower if np.isfinite(lower) else min(upper, 2 ** (bit_count - 1)) - 2**bit_count + 1
        self.declarations += [f"{name}_{bit} Bool" for bit in range(bit_count)]
        bits = " ".join(f"(ite {name}_{bit} {2**bit}.0 0.0)" for bit in range(bit_count))
        return f"(+ 0.0 {_format_real(origin)} {bits})"

    def _encode_sum(self, columns: Sequence[int], values: Sequence[float], constant: float = 0.0) -> str:
        terms = (f"(* {_format_real(v)} {self.get_term(c)})" for c, v in zip(columns, values, strict=True))
        return f"(+ 0.0 {_format_real(constant)} {' '.join(terms)})"

    def encode_cost(self, is_included: Mask | bool = True, constant: float = 0.0) -> str:
        columns = np.flatnonzero((self._side.cost != 0) & is_included)
        return self._encode_sum(columns.tolist(), self._side.cost[columns].tolist(), constant)

    def encode_rows(self, rows: Iterable[int], margin: float = 0.0) -> list[str]:
        """Encode `rows`, each relaxed by `margin` relative to its limit, or to its smallest term in a big-M row."""
        model, conditions = self._side.model, []
        min_coefficients = compute_min_coefficients(model.matrix)
        for row in rows:
            columns, values = model.get_row(row)
            activity = self._encode_sum(columns.tolist(), values.tolist())
            has_big_m = (np.abs(values[model.is_integer[columns]]) >= BIG_M_RATIO * min_coefficients[row]).any()
            if model.lower[row] == model.upper[row] and not margin:
                conditions.append(f"(= {activity} {_format_real(model.upper[row])})")
                continue
            for relation, limit, sign in ("<=", model.upper[row], 1), (">=", model.lower[row], -1):
                if np.isfinite(limit):
                    slack = sign * margin * max(min_coefficients[row], 0 if has_big_m else abs(limit))
                    conditions.append(f"({relation} {activity} (+ {_format_real(limit)} {_format_real(slack)}))")
        return conditions

    def solve_formula(self, text: str, timeout: float, resource_limit: int) -> Floats | None:
        """Solve the SMT-LIB formula `text`, and return this encoder's column values, or None if unsatisfiable."""
        # Eliminating quantifiers up front is ten times faster if each binds one real, and can be exponential otherwise.
        elimination = "qe" if len(_SINGLE_REAL_QUANTIFIER.findall(text)) == text.count("forall") > 1 else "qe-light"
        solver = z3.Then("simplify", elimination, "qsat", ctx=self._context).solver()
        solver.set(timeout=max(int(1000 * timeout), 1), rlimit=resource_limit, ctrl_c=False)
        solver.from_string(text)
        if (status := solver.check()) == z3.unsat:
            return None
        if status == z3.unknown:
            raise InconclusiveSolve(SolveStatus.LIMIT)
        assignment, point = solver.model(), np.zeros(self._side.model.column_count)
        for variable in assignment.decls():
            if variable.name().startswith(self._prefix) and variable.name()[1:].isdecimal():
                value = assignment[variable]
                point[int(variable.name()[1:])] = (
                    z3.is_true(value) if z3.is_bool(value) else Fraction(value.as_string())
                )
        return point


@lru_cache(maxsize=4096)
def _format_real(value: float) -> str:
    """Format `value` as an SMT-LIB real: a simple fraction such as 1/3 if it rounds to one, or else a decimal."""
    fraction = Fraction(value).limit_denominator(10**5)
    if abs(fraction - Fraction(value)) > 1e-14 * abs(value):
        fraction = Fraction(repr(float(value)))
    text = f"{abs(fraction.numerator)}.0"
    text = text if fraction.denominator == 1 else f"(/ {text} {fraction.denominator}.0)"
    return text if fraction >= 0 else f"(- {text})"
