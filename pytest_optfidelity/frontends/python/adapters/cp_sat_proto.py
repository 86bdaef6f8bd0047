"""Translates a `CpModelProto`, with the constraint semantics that cp_model.proto defines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from pytest_optfidelity.frontends.python.capture.export import (
    ExportedModel,
    ModelElement,
    UnsupportedConstruct,
    make_constant,
    make_equality,
    make_max_equality,
    make_range,
    make_term,
    multiply_terms,
    negate_integer_range,
    negate_terms,
)
from pytest_optfidelity.frontends.python.protocol import Expression, RangeConstraint


class _Interval(NamedTuple):
    start: Expression
    size: Expression
    end: Expression
    # Evaluates to 0 if the interval is present.
    absence_guard: Expression


class ProtoTranslator:
    def __init__(self, proto: Any, model_key: int) -> None:
        self.exported, self._proto = ExportedModel(), proto
        # The constraint being translated, and the guard that is 0 when it is enforced.
        self._element = ModelElement()
        self._guard: Expression = []
        self._variables = [
            self._add_variable(ModelElement((model_key, "variable", index), variable.name), list(variable.domain))
            for index, variable in enumerate(proto.variables)
        ]
        for index, constraint in enumerate(proto.constraints):
            kind = constraint.WhichOneof("constraint")
            self._element = ModelElement((model_key, "constraint", index), constraint.name)
            self._guard = self._count_false_literals(constraint.enforcement_literal)
            translate: Callable[[Any], None] | None = getattr(self, f"_translate_{kind}", None)
            if translate is None:
                raise UnsupportedConstruct(f"a constraint of type `{kind}`", self._element.key)
            translate(getattr(constraint, kind))
        if proto.assumptions:
            self.exported.add_constraint(
                ModelElement(name="assumptions"), make_equality(self._count_false_literals(proto.assumptions), 0)
            )
        self._set_objective(model_key)

    def _add_variable(self, element: ModelElement, domain: Sequence[int]) -> Expression:
        if not element.name and domain[0] == domain[-1]:
            # CP-SAT stores a numeric or Boolean constant as an unnamed fixed variable.
            return make_constant(domain[0])
        variable = make_term(self.exported.add_variable(element, True, domain[0], domain[-1]))
        if len(domain) > 2:
            self.exported.add_disjunction(ModelElement(element.key), _make_domain_alternatives(variable, domain))
        return variable

    def _set_objective(self, key: int) -> None:
        if self._proto.HasField("floating_point_objective"):
            objective = self._proto.floating_point_objective
            self.exported.set_objective(key, self._convert_expression(objective), objective.maximize)
        elif self._proto.HasField("objective"):
            # The proto stores a minimization objective, and the factor that restores the script's objective.
            factor = self._proto.objective.scaling_factor or 1.0
            self.exported.set_objective(
                key, multiply_terms(make_constant(factor), self._convert_expression(self._proto.objective)), factor < 0
            )

    def _convert_expression(self, terms: Any) -> Expression:
        total = make_constant(getattr(terms, "offset", 0))
        for reference, value in zip(terms.vars, terms.coeffs, strict=True):
            sign, index = (1, reference) if reference >= 0 else (-1, -reference - 1)
            total += multiply_terms(make_constant(sign * value), self._variables[index])
        return total

    def _convert_literal(self, reference: int) -> Expression:
        return (
            self._variables[reference]
            if reference >= 0
            else make_constant(1) + negate_terms(self._variables[-reference - 1])
        )

    def _count_true_literals(self, literals: Iterable[int]) -> Expression:
        return [term for literal in literals for term in self._convert_literal(literal)]

    def _count_false_literals(self, literals: Iterable[int]) -> Expression:
        return self._count_true_literals(-literal - 1 for literal in literals)

    def _convert_interval(self, index: int) -> _Interval:
        constraint = self._proto.constraints[index]
        interval = constraint.interval
        start, size, end = map(self._convert_expression, (interval.start, interval.size, interval.end))
        return _Interval(start, size, end, self._count_false_literals(constraint.enforcement_literal))

    def _add_constraint(self, *ranges: RangeConstraint) -> None:
        self._add_disjunction([list(ranges)])

    def _add_disjunction(
        self, alternatives: list[list[RangeConstraint]], absence_guard: Expression | None = None
    ) -> None:
        self.exported.add_disjunction(self._element, alternatives, self._guard + (absence_guard or []))

    def _translate_linear(self, constraint: Any) -> None:
        self._add_disjunction(_make_domain_alternatives(self._convert_expression(constraint), list(constraint.domain)))

    def _translate_bool_or(self, constraint: Any) -> None:
        self._add_constraint(make_range(self._count_true_literals(constraint.literals), 1, None))

    def _translate_bool_and(self, constraint: Any) -> None:
        self._add_constraint(*(make_range(self._convert_literal(literal), 1, None) for literal in constraint.literals))

    def _translate_at_most_one(self, constraint: Any) -> None:
        self._add_constraint(make_range(self._count_true_literals(constraint.literals), None, 1))

    def _translate_exactly_one(self, constraint: Any) -> None:
        self._add_constraint(make_equality(self._count_true_literals(constraint.literals), 1))

    def _translate_bool_xor(self, constraint: Any) -> None:
        total = self._count_true_literals(constraint.literals)
        self._add_disjunction(
            [[make_equality(total, odd_count)] for odd_count in range(1, len(constraint.literals) + 1, 2)]
        )

    def _translate_lin_max(self, constraint: Any) -> None:
        if not constraint.exprs:
            raise UnsupportedConstruct("a `lin_max` constraint with no operands", self._element.key)
        self._add_constraint(
            make_max_equality(
                self._convert_expression(constraint.target),
                [self._convert_expression(operand) for operand in constraint.exprs],
            )
        )

    def _translate_int_prod(self, constraint: Any) -> None:
        total = make_constant(1)
        for factor in constraint.exprs:
            total = multiply_terms(total, self._convert_expression(factor))
        self._add_constraint(make_equality(total + negate_terms(self._convert_expression(constraint.target)), 0))

    def _translate_all_diff(self, constraint: Any) -> None:
        for first, second in combinations(map(self._convert_expression, constraint.exprs), 2):
            self._add_disjunction(_make_nonzero_alternatives(first + negate_terms(second)))

    def _translate_element(self, constraint: Any) -> None:
        index, target = (
            self._convert_expression(constraint.linear_index),
            self._convert_expression(constraint.linear_target),
        )
        values = enumerate(map(self._convert_expression, constraint.exprs))
        self._add_disjunction(
            [
                [make_equality(index, position), make_equality(target + negate_terms(value), 0)]
                for position, value in values
            ]
        )

    def _translate_table(self, constraint: Any) -> None:
        columns, values = [self._convert_expression(operand) for operand in constraint.exprs], list(constraint.values)
        rows = [values[start : start + len(columns)] for start in range(0, len(values), len(columns))]
        differences = [
            [column + make_constant(-value) for column, value in zip(columns, row, strict=True)] for row in rows
        ]
        if not constraint.negated:
            self._add_disjunction([[make_equality(difference, 0) for difference in row] for row in differences])
            return
        for row in differences:
            self._add_disjunction(
                [alternative for difference in row for alternative in _make_nonzero_alternatives(difference)]
            )

    def _translate_circuit(self, constraint: Any) -> None:
        """Add rows for a circuit `constraint`: a cycle through all nodes, except those with an active self-loop."""
        nodes = sorted({*constraint.tails, *constraint.heads})
        optional_nodes = {tail for tail, head in zip(constraint.tails, constraint.heads, strict=True) if tail == head}
        roots = {node: make_constant(1) for node in [node for node in nodes if node not in optional_nodes][:1]}
        if not roots:
            roots = {
                node: make_term(self.exported.add_generated_variable(self._element.key, True, 0, 1)) for node in nodes
            }
            self._add_constraint(make_range([term for root in roots.values() for term in root], None, 1))
        self._add_subtour_elimination(constraint, nodes, roots)

    def _translate_routes(self, constraint: Any) -> None:
        """Add rows for the routes `constraint`: each node except 0 is visited once, by a cycle through node 0."""
        self._add_subtour_elimination(
            constraint, sorted({*constraint.tails, *constraint.heads} - {0}), {0: make_constant(1)}
        )

    def _add_subtour_elimination(self, constraint: Any, nodes: Sequence[int], roots: dict[int, Expression]) -> None:
        """Add degree-1 rows for `nodes`, and MTZ rows that require each cycle to contain one of `roots`."""
        arcs = list(
            zip(constraint.tails, constraint.heads, map(self._convert_literal, constraint.literals), strict=True)
        )
        for side in 0, 1:
            degrees: dict[int, Expression] = defaultdict(list)
            for arc in arcs:
                degrees[arc[side]] += arc[2]  # type: ignore[index]
            self._add_constraint(*(make_equality(degrees[node], 1) for node in nodes))
        inner_nodes = [node for node in nodes if roots.get(node) != make_constant(1)]
        big_m = make_constant(len(inner_nodes))
        add_order = partial(self.exported.add_generated_variable, self._element.key, False, 1, len(inner_nodes))
        orders = {node: make_term(add_order()) for node in inner_nodes}
        for tail, head, literal in arcs:
            if tail != head and tail in orders and head in orders:
                slack = multiply_terms(big_m, make_constant(1) + negate_terms(literal) + roots.get(head, []))
                self._add_constraint(make_range(orders[head] + negate_terms(orders[tail]) + slack, 1, None))

    def _translate_interval(self, interval: Any) -> None:
        start, size, end = map(self._convert_expression, (interval.start, interval.size, interval.end))
        # For a fixed size, `end` is defined as `start + size`, so the difference has no terms.
        if difference := _combine_like_terms(start + size + negate_terms(end)):
            self._add_constraint(make_equality(difference, 0))
        if _compute_lower_bound(size, self.exported) < 0:
            self._add_constraint(make_range(size, 0, None))

    def _translate_no_overlap(self, constraint: Any) -> None:
        for first, second in combinations(map(self._convert_interval, constraint.intervals), 2):
            self._add_disjunction(
                _make_disjoint_alternatives(first, second), first.absence_guard + second.absence_guard
            )

    def _translate_no_overlap_2d(self, constraint: Any) -> None:
        boxes = zip(
            map(self._convert_interval, constraint.x_intervals),
            map(self._convert_interval, constraint.y_intervals),
            strict=True,
        )
        for (x, y), (other_x, other_y) in combinations(boxes, 2):
            self._add_disjunction(
                _make_disjoint_alternatives(x, other_x) + _make_disjoint_alternatives(y, other_y),
                x.absence_guard + y.absence_guard + other_x.absence_guard + other_y.absence_guard,
            )

    def _translate_cumulative(self, constraint: Any) -> None:
        """Add rows for the cumulative `constraint` that bound the load at each task's start time, where it peaks."""
        tasks = list(
            zip(
                map(self._convert_interval, constraint.intervals),
                map(self._convert_expression, constraint.demands),
                strict=True,
            )
        )
        for reference_task, _ in tasks:
            load = negate_terms(self._convert_expression(constraint.capacity))
            for task, demand in tasks:
                if (
                    task is reference_task
                    and not task.absence_guard
                    and _compute_lower_bound(task.size, self.exported) > 0
                ):
                    load += demand
                    continue
                is_running = make_term(self.exported.add_generated_variable(self._element.key, True, 0, 1))
                starts_later = make_range(task.start + negate_terms(reference_task.start), 1, None)
                has_ended = make_range(task.end + negate_terms(reference_task.start), None, 0)
                self._add_disjunction([[starts_later], [has_ended]], task.absence_guard + is_running)
                load += multiply_terms(demand, is_running)
            self._add_constraint(make_range(load, None, 0))


def _make_domain_alternatives(expression: Expression, domain: Sequence[int]) -> list[list[RangeConstraint]]:
    return [[make_range(expression, lower, upper)] for lower, upper in zip(domain[::2], domain[1::2], strict=True)]


def _make_nonzero_alternatives(expression: Expression) -> list[list[RangeConstraint]]:
    return negate_integer_range(make_equality(expression, 0))


def _make_disjoint_alternatives(first: _Interval, second: _Interval) -> list[list[RangeConstraint]]:
    return [
        [make_range(earlier.end + negate_terms(following.start), None, 0)]
        for earlier, following in ((first, second), (second, first))
    ]


def _combine_like_terms(expression: Expression) -> Expression:
    totals: dict[tuple[int, ...], float] = {}
    for value, factors in expression:
        totals[factors] = totals.get(factors, 0.0) + value
    return [(value, factors) for factors, value in totals.items() if value]


def _compute_lower_bound(expression: Expression, exported: ExportedModel) -> float:
    bounds = [(variable.lower, variable.upper) for variable in exported.structure.variables]
    return sum(value * bounds[factors[0]][value < 0] if factors else value for value, factors in expression)
