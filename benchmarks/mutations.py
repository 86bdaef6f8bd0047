"""Generates model pairs with a known verdict, by renaming, shuffling, and one equivalent rewrite or one fault.

The generator shares no code with the judge: it has its own model class, and confirms faults with `scipy.optimize`.
"""

import copy
import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from pytest_optfidelity.frontends.dispatch import parse_model_file
from pytest_optfidelity.ir.bound_propagation import compute_explicit_bounds

REVERSED = {"<=": ">=", ">=": "<=", "=": "="}


@dataclass
class LinearRow:
    family: str | None
    terms: dict[int, float]
    sense: str
    limit: float


@dataclass
class LinearModel:
    families: list[str]
    cost: list[float]
    lower: list[float]
    upper: list[float]
    integer: list[bool]
    rows: list[LinearRow] = field(default_factory=list)
    maximize: bool = False
    offset: float = 0.0

    @classmethod
    def parse_text(cls, text):
        """Parse the LP `text`. Return None if it has nonlinear parts, such as quadratic terms or indicators."""
        model = parse_model_file(text)
        if not model.is_from_linear_file:
            return None
        linear_model = cls(
            [column.family for column in model.columns],
            model.cost.tolist(),
            *(
                side.tolist()
                for side in compute_explicit_bounds(
                    model.select_rows(model.source_indices >= len(model.sources) - 2 * model.column_count)
                )
            ),
            model.is_integer.tolist(),
            maximize=model.maximize,
            offset=model.offset,
        )
        for row in np.flatnonzero(model.source_indices < len(model.sources) - 2 * model.column_count):
            lower, upper = model.lower[row], model.upper[row]
            sense = "=" if lower == upper else "<=" if lower == -math.inf else ">="
            terms = dict(zip(*(part.tolist() for part in model.get_row(row)), strict=True))
            linear_model.rows.append(
                LinearRow(model.get_row_source(row).family, terms, sense, float(lower if sense == ">=" else upper))
            )
        return linear_model

    def add_column(self, lower=0.0, cost=0.0):
        for values, value in (self.families, ""), (self.cost, cost), (self.lower, lower), (self.upper, math.inf):
            values.append(value)
        self.integer.append(False)
        return len(self.cost) - 1

    def build_dense_row(self, terms):
        row = np.zeros(len(self.cost))
        row[list(terms)] = list(terms.values())
        return row

    def minimize_cost(self, cost):
        """Minimize `cost`. The result's status is 0 if optimal, 2 if infeasible and 3 if unbounded."""
        rows = [self.build_dense_row(row.terms) for row in self.rows] or np.zeros((0, len(cost)))
        lower = [-np.inf if row.sense == "<=" else row.limit for row in self.rows]
        upper = [np.inf if row.sense == ">=" else row.limit for row in self.rows]
        constraints = LinearConstraint(rows, lower, upper) if self.rows else None
        options = {"mip_rel_gap": 0, "time_limit": 5}
        return milp(
            cost,
            constraints=constraints,
            integrality=self.integer,
            bounds=Bounds(self.lower, self.upper),
            options=options,
        )

    def compute_optimum(self):
        result = self.minimize_cost(np.array(self.cost) * (-1 if self.maximize else 1))
        return float(np.dot(self.cost, result.x) + self.offset) if result.status == 0 else None

    def compute_violation(self, point):
        """Return the largest relative violation of a row, bound or domain at `point`."""
        worst = max(
            np.max(self.lower - point), np.max(point - self.upper), np.max(np.abs(point - point.round()) * self.integer)
        )
        for row in self.rows:
            terms = self.build_dense_row(row.terms) * point
            violation = (terms.sum() - row.limit) / max(abs(row.limit), np.abs(terms).sum(), 1)
            worst = max(worst, {"<=": violation, ">=": -violation, "=": abs(violation)}[row.sense])
        return worst

    def to_lp(self, random=None):
        """Return the model as LP text. With `random`, shuffle the rows and columns and anonymize their names."""
        column_count = len(self.cost)
        numbers, rows = list(range(column_count)), list(self.rows)
        if random:
            random.shuffle(numbers)
            random.shuffle(rows)

        def format_terms(terms):
            ordered = sorted(terms.items(), key=lambda term: numbers[term[0]])
            return " ".join(f"{'-' if v < 0 else '+'} {abs(v)!r} v{numbers[c]}" for c, v in ordered) or "0 v0"

        lines = [
            "Maximize" if self.maximize else "Minimize",
            f" {format_terms(dict(enumerate(self.cost)))} {self.offset:+}",
        ]
        lines.append("Subject To")
        for n, row in enumerate(rows):
            lines.append(
                f" {'r' if random else f'{row.family}_'}{n}: {format_terms(row.terms)} {row.sense} {row.limit!r}"
            )
        lines += ["Bounds", *(f" {self.lower[c]!r} <= v{numbers[c]} <= {self.upper[c]!r}" for c in np.argsort(numbers))]
        lines += ["Generals", *(f" v{numbers[c]}" for c in np.argsort(numbers) if self.integer[c]), "End", ""]
        return "\n".join(lines)


def _scale_row(row, factor):
    sense = row.sense if factor > 0 else REVERSED[row.sense]
    return LinearRow(
        row.family, {column: factor * value for column, value in row.terms.items()}, sense, factor * row.limit
    )


def scale_rows(model, random):
    model.rows = [_scale_row(row, random.choice([0.1, 0.5, 2, 3, 10])) for row in model.rows]


def negate_rows(model, random):
    model.rows = [_scale_row(row, random.choice([-1, -1, 1])) for row in model.rows]


def split_equalities(model, random):
    inequalities = [LinearRow(row.family, dict(row.terms), ">=", row.limit) for row in model.rows if row.sense == "="]
    for row in model.rows:
        row.sense = "<=" if row.sense == "=" else row.sense
    model.rows += inequalities
    return bool(inequalities)


def convert_bounds_to_rows(model, random):
    for column, (lower, upper) in enumerate(zip(model.lower, model.upper, strict=True)):
        model.rows += [
            LinearRow(None, {column: 1.0}, s, end) for s, end in ((">=", lower), ("<=", upper)) if math.isfinite(end)
        ]
        model.lower[column], model.upper[column] = -math.inf, math.inf


def add_slacks(model, random):
    rows = [row for row in model.rows if row.sense != "="]
    for row in random.sample(rows, min(3, len(rows))):
        row.terms[model.add_column()] = 1.0 if row.sense == "<=" else -1.0
        row.sense = "="
    return bool(rows)


def define_total(model, random):
    rows = [row for row in model.rows if len(row.terms) > 1]
    if rows:
        row, total = random.choice(rows), model.add_column(lower=-math.inf)
        model.rows.append(LinearRow(None, row.terms | {total: -1.0}, "=", 0.0))
        row.terms = {total: 1.0}
    return bool(rows)


def add_implied_row(model, random):
    rows = [_scale_row(row, -1 if row.sense == ">=" else 1) for row in model.rows]
    if len(rows) > 1:
        first, second = random.sample(rows, 2)
        terms = model.build_dense_row(first.terms) + model.build_dense_row(second.terms)
        model.rows.append(
            LinearRow(None, {c: v for c, v in enumerate(terms.tolist()) if v}, "<=", first.limit + second.limit)
        )
    return len(rows) > 1


def rescale_objective(model, random):
    factor = random.choice([-1, 0.5, 100, -3])
    model.cost = [factor * value for value in model.cost]
    model.offset = factor * model.offset + random.choice([0, 7])
    model.maximize ^= factor < 0


def keep_model(model, random):
    pass


EQUIVALENT_REWRITES = [
    keep_model,
    scale_rows,
    negate_rows,
    split_equalities,
    convert_bounds_to_rows,
    add_slacks,
    define_total,
]
EQUIVALENT_REWRITES += [add_implied_row, rescale_objective]


# Each fault function returns the component that a finding is expected to name.


def drop_row(model, random):
    return model.rows.pop(random.randrange(len(model.rows))).family


def add_row(model, random):
    point = model.minimize_cost(np.array([random.random() for _ in model.cost])).x
    point = np.ones(len(model.cost)) if point is None else point
    terms = {c: float(random.randint(1, 9)) for c in random.sample(range(len(point)), min(3, len(point)))}
    model.rows.append(LinearRow(None, terms, ">=", float(round(model.build_dense_row(terms) @ point * 1.1 + 1))))


def change_limit(model, random):
    row = random.choice(model.rows)
    row.limit = row.limit * random.choice([0.5, 0.9, 1.1, 2]) if row.limit else random.choice([-1.0, 1.0])
    return row.family


def change_coefficient(model, random):
    row = random.choice([row for row in model.rows if row.terms])
    row.terms[random.choice(list(row.terms))] *= random.choice([0.5, 1.5, 2])
    return row.family


def change_direction(model, random):
    row = random.choice(model.rows)
    row.sense = random.choice([sense for sense in REVERSED if sense != row.sense])
    return row.family


def change_domain(model, random):
    family = random.choice(model.families)
    model.integer = [
        is_integer ^ (name == family) for name, is_integer in zip(model.families, model.integer, strict=True)
    ]
    return family


def change_cost(model, random):
    column = random.randrange(len(model.cost))
    model.cost[column] = model.cost[column] * random.choice([0.5, 1.5, 2]) or 1.0
    return "objective"


def flip_sense(model, random):
    model.maximize = not model.maximize
    return "objective"


FAULTS = [drop_row, add_row, change_limit, change_coefficient, change_direction, change_domain, change_cost, flip_sense]


def is_confirmed_fault(original, changed, random):
    """Return whether a solver finds a point on which `original` and `changed` differ in feasibility or objective."""
    points = []
    for model, other in (original, changed), (changed, original):
        directions = [model.build_dense_row(row.terms) for row in other.rows if row not in model.rows] + [
            np.array(other.cost)
        ]
        directions += [np.array([random.uniform(-1, 1) for _ in model.cost]) for _ in range(3)]
        matches = [
            result.x
            for direction in directions
            for sign in (1, -1)
            if (result := model.minimize_cost(sign * direction)).status == 0
        ]
        matches += [mean for a, b in pairwise(matches) if model.compute_violation(mean := (a + b) / 2) < 1e-9]
        if any(other.compute_violation(point) > 1e-3 for point in matches if model.compute_violation(point) < 1e-7):
            return True
        points += matches
    if (original.cost, original.maximize) == (changed.cost, changed.maximize) or not points:
        return False
    before, after = (np.dot(points, model.cost) * (-1 if model.maximize else 1) for model in (original, changed))
    if np.ptp(before) < 1e-3:
        return np.ptp(after) > 1e-2
    factor, shift = np.polyfit(before, after, 1)
    return factor < 0 or np.abs(factor * before + shift - after).max() > 1e-4 * max(np.abs(after).max(), 1)


def apply_rewrite(model, rewrite, random):
    """Return a copy of `model` changed by `rewrite`, or None if `rewrite` does not apply."""
    changed = copy.deepcopy(model)
    return None if rewrite(changed, random) is False else changed


def inject_fault(model, fault, random, attempt_count=4):
    """Return `model` with `fault` applied and its component, or None after `attempt_count` unconfirmed attempts."""
    for _ in range(attempt_count if any(row.terms for row in model.rows) else 0):
        changed = copy.deepcopy(model)
        component = fault(changed, random)
        if is_confirmed_fault(model, changed, random):
            return changed, component
    return None
