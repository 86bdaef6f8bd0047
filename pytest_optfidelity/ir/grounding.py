"""Grounds a symbolic model on the data of one instance, producing a sparse model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.evaluation import MAX_STEP_COUNT, Evaluator, Scope
from pytest_optfidelity.ir.linear_expression import (
    CONSTANT,
    Comparison,
    LinearExpression,
    add_terms,
    is_constant,
    scale_terms,
    subtract_terms,
)
from pytest_optfidelity.ir.model_builder import BIG_M, ModelBuilder
from pytest_optfidelity.ir.sparse_model import Domain, Model, Source
from pytest_optfidelity.ir.symbolic_model import BoundData, Index, Node, Statement, SymbolicModel, SymbolKey

SENSES = ("<=", ">=", "=", "<", ">", "!=")
# The constant and the sense of `x <= inf` and `x >= -inf`, which add no row.
_INFINITE_BOUNDS = ((-math.inf, "<="), (math.inf, ">="))


class _UndeclaredIndex(Exception):
    """Raised when a variable is referenced with indices outside its declaration."""


def ground_model(symbolic_model: SymbolicModel, values: BoundData) -> Model:
    return _Grounder(symbolic_model, values).build_model()


class _Grounder(Evaluator):
    def __init__(self, symbolic_model: SymbolicModel, values: BoundData) -> None:
        super().__init__(values, symbolic_model.definitions)
        self.symbolic_model = symbolic_model
        self._builder = ModelBuilder()
        self._source = symbolic_model.objective.source
        self._is_closed = False
        self._iteration_count = 1
        # An index of None denotes all columns of a variable.
        self._domains: dict[tuple[SymbolKey, Index | None], tuple[Domain, Source]] = {}

    def build_model(self) -> Model:
        statements = self.symbolic_model.statements
        for statement in statements:
            if statement.body.op == "domain":
                with self._attribute_errors(statement.source):
                    self._declare_domain(statement)
        objective: LinearExpression = {}
        # Statements over all referenced columns are deferred until those are known, and add no columns.
        for statement in sorted([self.symbolic_model.objective, *statements], key=_depends_on_referenced_columns):
            self._is_closed = _depends_on_referenced_columns(statement)
            with self._attribute_errors(statement.source):
                if statement is self.symbolic_model.objective:
                    objective = self._ground_expression(statement.body, {})
                elif statement.body.op != "domain":
                    for scope in self._iterate_supported_scopes(statement.body, statement.quantifier, {}):
                        with suppress(_UndeclaredIndex):
                            self._add_statement(statement.body, scope)
        if not self._builder.columns:
            raise UnreadableAnswer("the model has no variables", self._source.line, self._source.text)
        return self._builder.build_model(objective, self.symbolic_model.maximize, self.symbolic_model.objective.source)

    @contextmanager
    def _attribute_errors(self, source: Source) -> Iterator[None]:
        self._source = source
        try:
            yield
        except UnreadableAnswer as error:
            raise type(error)(error.cause, source.line, source.text) from None
        except KeyError as error:
            raise UnreadableAnswer(f"expected a range for the index {error}", source.line, source.text) from None
        except (ArithmeticError, ValueError, TypeError, RecursionError, _UndeclaredIndex) as error:
            raise UnreadableAnswer(f"cannot evaluate the statement ({error})", source.line, source.text) from None

    def _iterate_bounded_scopes(self, quantifier: tuple[Node, ...], scope: Scope) -> Iterator[Scope]:
        """Iterate over the scopes of `quantifier`, after checking the nested iteration count against the limit."""
        outer_count = self._iteration_count
        self._iteration_count *= self.count_iterations(quantifier, scope) or 1
        if self._iteration_count > MAX_STEP_COUNT:
            self.count_steps(self._iteration_count)
        try:
            yield from self.iterate_scopes(quantifier, scope)
        finally:
            self._iteration_count = outer_count

    def _iterate_supported_scopes(self, body: Node, quantifier: tuple[Node, ...], scope: Scope) -> Iterator[Scope]:
        """Iterate over the scopes of `quantifier` in which a variable of `body` is within its sparse index set."""
        scopes = self._iterate_bounded_scopes(quantifier, scope)
        if not self.symbolic_model.supports:
            return scopes
        variables = [node for node in body.walk() if node.op == "variable"]
        if not variables or body.collect_values("aggregate"):
            return scopes
        return (
            s for s in scopes if any(self._is_in_support(v.value, self.evaluate_index(v.args, s)) for v in variables)
        )

    def _is_in_support(self, key: SymbolKey, index: Index) -> bool:
        for sparse, positions in self.symbolic_model.supports.get(key, ()):
            if not self.contains_member(
                sparse, tuple(index[position] for position in positions) if positions[1:] else index[positions[0]]
            ):
                return False
        condition = self.symbolic_model.conditions.get(key)
        return not condition or self.evaluate_condition(
            condition.body, dict(zip(condition.indices, index, strict=True))
        )

    def _declare_domain(self, statement: Statement) -> None:
        variable = statement.body.args[0]
        indices: list[Index | None] = [None]
        if not _depends_on_referenced_columns(statement):
            indices = [
                self.evaluate_index(variable.args, scope)
                for scope in self._iterate_bounded_scopes(statement.quantifier, {})
            ]
        for index in indices:
            previous = self._domains.get((variable.value, index))
            if previous is None or previous[0] <= statement.body.value:
                self._domains[variable.value, index] = statement.body.value, statement.source

    def _get_column(self, key: SymbolKey, index: Index) -> int:
        column_indices = self.referenced_columns[key]
        if index not in column_indices:
            if key in self.symbolic_model.off_diagonal and index[0] == index[1]:
                raise _UndeclaredIndex(f"`{key.name}` is declared for distinct indices, got {list(index)}")
            if self._is_closed and index and column_indices:
                raise _UndeclaredIndex(f"the index {list(index)} is out of range for the variable `{key.name}`")
            column = self.symbolic_model.variables[key]
            declared_domains = [
                self._domains[key, position] for position in (index, None) if (key, position) in self._domains
            ]
            domain, source = max(
                declared_domains, key=lambda entry: entry[0], default=(Domain.CONTINUOUS, column.declaration)
            )
            axes = [self.values.labels.get(name or "", {}) for name in column.sets]
            labels = [axis.get(member) for axis, member in zip(axes, index, strict=True)]
            column = replace(
                column,
                index=tuple(member if label is None else label for member, label in zip(index, labels, strict=True)),
                sets=tuple(None if label is None else name for name, label in zip(column.sets, labels, strict=True)),
                declaration=source,
            )
            column_indices[index] = self._builder.add_column(column, domain)
        return column_indices[index]

    def _add_statement(self, body: Node, scope: Scope) -> None:
        if body.op == "or":
            choices = [self._ground_comparisons(choice, scope) for choice in body.args]
            # In "A, or B", B may be only a rearrangement of A.
            self._builder.add_disjunction(
                list({_compute_normal_form(choice): choice for choice in choices}.values()), self._source
            )
        elif body.op == "implies":
            conditions, consequences = (self._ground_comparisons(side, scope) for side in body.args)
            self._builder.add_implication(conditions, consequences, self._source)
        else:
            for comparison in self._ground_comparisons(body, scope):
                if (comparison.left.get(CONSTANT), comparison.sense) not in _INFINITE_BOUNDS:
                    self._builder.add_constraint(comparison, self._source)

    def _ground_comparisons(self, node: Node, scope: Scope) -> list[Comparison]:
        if node.op == "all":
            return [comparison for arg in node.args for comparison in self._ground_comparisons(arg, scope)]
        if node.op != "chain" or not set(node.value) <= set(SENSES):
            raise UnreadableAnswer("expected a comparison with <=, >= or =")
        sides = [self._ground_fraction(side, scope) for side in node.args]
        comparisons = []
        for (left, left_denominator), sense, (right, right_denominator) in zip(
            sides, node.value, sides[1:], strict=False
        ):
            if left_denominator != right_denominator:
                left = self._builder.multiply_expressions(left, right_denominator or {CONSTANT: 1.0}, self._source)
                right = self._builder.multiply_expressions(right, left_denominator or {CONSTANT: 1.0}, self._source)
            comparisons.append(Comparison(subtract_terms(left, right), sense))
        return comparisons

    def _ground_fraction(self, node: Node, scope: Scope) -> tuple[LinearExpression, LinearExpression | None]:
        """Return the numerator of `node`, and its denominator if that contains a variable."""
        if node.op == "mul":
            denominators = [arg for arg in node.args if arg.op == "inv" and arg.collect_values("variable")]
            if len(denominators) == 1:
                denominator = self._ground_expression(denominators[0].args[0], scope)
                self._builder.register_denominator(denominator, self._source)
                return self._ground_expression(
                    Node("mul", tuple(a for a in node.args if a not in denominators)), scope
                ), denominator
        return self._ground_expression(node, scope), None

    def _ground_expression(self, node: Node, scope: Scope) -> LinearExpression:
        match node.op:
            case "variable":
                return self._ground_variable(node, scope)
            case "big_m":
                self._builder.notes["The answer defines no value for its big-M, so a valid value was derived."] = None
                return {BIG_M: 1.0}
            case "add":
                return _sum_expressions(self._ground_expression(arg, scope) for arg in node.args)
            case "mul":
                return self._ground_product(node.args, scope)
            case "neg":
                return scale_terms(self._ground_expression(node.args[0], scope), -1.0)
            case "aggregate":
                return self._apply_aggregate(node.value, self._ground_aggregate_terms(node, scope))
            case "call" if node.value in ("max", "min", "abs"):
                return self._apply_aggregate(node.value, [self._ground_expression(arg, scope) for arg in node.args])
            case "pow" if node.args[0].collect_values("variable") and self.evaluate_number(node.args[1], scope) == 2:
                return self._ground_expression(Node("mul", (node.args[0], node.args[0])), scope)
            case "inv" | "pow" | "call" if node.collect_values("variable"):
                raise UnsupportedAnswer("expected an expression that is linear or quadratic in the variables")
        return {CONSTANT: self.evaluate_number(node, scope)}

    def _ground_variable(self, node: Node, scope: Scope) -> LinearExpression:
        index = self.evaluate_index(node.args, scope)
        if self.symbolic_model.is_cyclic:
            index = tuple(map(self._wrap_index, index, self.symbolic_model.variables[node.value].sets, strict=False))
        if self.symbolic_model.supports and not self._is_in_support(node.value, index):
            return {CONSTANT: 0.0}
        return {self._get_column(node.value, index): 1.0}

    def _ground_product(self, factors: Sequence[Node], scope: Scope) -> LinearExpression:
        total = self._ground_expression(factors[0], scope)
        for node in factors[1:]:
            factor = self._ground_expression(node, scope)
            self.count_steps(len(total) * len(factor))
            total = self._builder.multiply_expressions(total, factor, self._source)
        return total

    def _ground_aggregate_terms(self, aggregate: Node, scope: Scope) -> list[LinearExpression]:
        body, quantifier = aggregate.args[0], aggregate.args[1:]
        if any(not self.referenced_columns[key] for item in quantifier for key, _ in item.collect_values("used")):
            raise UnreadableAnswer("expected a range for the summation index")
        terms = []
        for inner_scope in self._iterate_supported_scopes(body, quantifier, scope):
            with suppress(_UndeclaredIndex):
                terms.append(self._ground_expression(body, inner_scope))
        return terms

    def _wrap_index(self, member: Member, set_name: str | None) -> Member:
        members = list(self.values.labels.get(set_name or "", ()))
        if member in members or not (members and isinstance(member, int) and isinstance(members[0], int)):
            return member
        return members[(member - members[0]) % len(members)]

    def _apply_aggregate(self, function: str, terms: list[LinearExpression]) -> LinearExpression:
        if function == "sum":
            return _sum_expressions(terms)
        if any(min(term, default=CONSTANT) <= BIG_M for term in terms if not is_constant(term)):
            raise UnreadableAnswer(f"big-M inside `{function}` requires a numeric value")
        if function == "abs":
            (term,) = terms
            return self._builder.add_absolute_value(term, self._source)
        return (self._builder.add_maximum if function == "max" else self._builder.add_minimum)(terms, self._source)


def _sum_expressions(terms: Iterable[LinearExpression]) -> LinearExpression:
    total: LinearExpression = {}
    for term in terms:
        add_terms(total, term)
    return total


def _compute_normal_form(comparisons: list[Comparison]) -> frozenset[object]:
    forms = set()
    for left, sense in comparisons:
        scale = max(map(abs, left.values())) * (-1 if ">" in sense else 1) or 1
        forms.add((frozenset((key, round(v / scale, 12)) for key, v in left.items() if v), sense.replace(">", "<")))
    return frozenset(forms)


def _depends_on_referenced_columns(statement: Statement) -> bool:
    return any(node.collect_values("used") for node in (statement.body, *statement.quantifier))
