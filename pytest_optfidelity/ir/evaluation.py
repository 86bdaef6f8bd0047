"""Evaluates the constant parts of a symbolic model: numbers, sets, conditions and quantifiers."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, cast

from pytest_optfidelity.errors import IndexOutOfRange, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.linear_expression import Sense
from pytest_optfidelity.ir.model_builder import satisfies_sense
from pytest_optfidelity.ir.sparse_model import format_column_name
from pytest_optfidelity.ir.symbolic_model import BoundData, Definition, Index, Node, SymbolKey

# Terms and quantifier steps in one model.
MAX_STEP_COUNT = 2_000_000
Scope = dict[str, Any]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "max": lambda *values: max(values),
    "min": lambda *values: min(values),
    "sum": lambda *values: sum(values),
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "mod": lambda value, modulus: value % modulus,
}


class Evaluator:
    def __init__(
        self, values: BoundData | None = None, definitions: Mapping[SymbolKey, Definition] | None = None
    ) -> None:
        self.values, self._definitions = values or BoundData(), definitions or {}
        # The indices with which each variable has occurred so far.
        self.referenced_columns: defaultdict[SymbolKey, dict[Index, int]] = defaultdict(dict)
        self._steps = 0
        self._defined_sets: dict[SymbolKey, Sequence[Any]] = {}
        self._selections: dict[tuple[SymbolKey, tuple[int, ...]], dict[Any, list[Any]]] = {}

    def count_steps(self, steps: float) -> None:
        self._steps += int(steps)
        if self._steps > MAX_STEP_COUNT:
            raise UnsupportedAnswer(f"the model exceeds the limit of {MAX_STEP_COUNT:,} terms")

    def iterate_scopes(self, quantifier: Sequence[Node], scope: Scope) -> Iterator[Scope]:
        if not quantifier:
            yield scope
            return
        first, inner_quantifier = quantifier[0], quantifier[1:]
        if first.op != "for":
            if self.evaluate_condition(first, scope):
                yield from self.iterate_scopes(inner_quantifier, scope)
            return
        members = (
            self._select_candidates(first, scope) if len(first.value) > 1 else self.evaluate_set(first.args[0], scope)
        )
        self.count_steps(len(members))
        for member in members:
            if len(first.value) == 1:
                yield from self.iterate_scopes(inner_quantifier, scope | {first.value[0]: member})
            elif not isinstance(member, tuple) or len(member) != len(first.value):
                raise UnreadableAnswer(f"expected a set of tuples for ({', '.join(first.value)})")
            # A bound index filters the tuples, as i does in a sum over j with (i, j) in A.
            elif all(scope.get(name, part) == part for name, part in zip(first.value, member, strict=True)):
                yield from self.iterate_scopes(inner_quantifier, scope | dict(zip(first.value, member, strict=True)))

    def _select_candidates(self, loop: Node, scope: Scope) -> Sequence[Any]:
        """Return the tuples of `loop` that match the indices already bound in `scope`."""
        set_node = loop.args[0]
        members = self.evaluate_set(set_node, scope)
        fixed_positions = tuple(position for position, name in enumerate(loop.value) if name in scope)
        is_data_set = set_node.op == "set" and not set_node.args
        arity = len(members[0]) if members and isinstance(members[0], tuple) else 0
        if not (is_data_set and fixed_positions and arity == len(loop.value)):
            return members
        return self._group_members(set_node.value, fixed_positions).get(
            tuple(scope[loop.value[position]] for position in fixed_positions), ()
        )

    def _group_members(self, key: SymbolKey, fixed_positions: tuple[int, ...]) -> dict[Any, list[Any]]:
        """Group the members of set `key` by their components at `fixed_positions`, or by whole member if empty."""
        if (key, fixed_positions) not in self._selections:
            groups = self._selections[key, fixed_positions] = {}
            for member in self.evaluate_set(Node("set", value=key), {}):
                groups.setdefault(
                    tuple(member[position] for position in fixed_positions) if fixed_positions else member, []
                ).append(member)
        return self._selections[key, fixed_positions]

    def contains_member(self, key: SymbolKey, member: Any) -> bool:
        return member in self._group_members(key, ())

    def count_iterations(self, quantifier: Sequence[Node], scope: Scope) -> int:
        """Return the iteration count of the leading independent loops of `quantifier`, for an early limit check."""
        size = 1
        for node in quantifier:
            if node.op != "for" or node.args[0].collect_values("index"):
                break
            if len(node.value) > 1:
                # Earlier loops may select from its tuples, so their sizes do not multiply.
                return max(size, len(self._select_candidates(node, scope)))
            size *= len(self.evaluate_set(node.args[0], scope))
        return size

    def evaluate_index(self, nodes: Sequence[Node], scope: Scope) -> Index:
        return tuple([scope[node.value] if node.op == "index" else self.evaluate_member(node, scope) for node in nodes])

    def evaluate_member(self, node: Node, scope: Scope) -> Any:
        if node.op == "label":
            return self.values.members.get(node.value.lower(), node.value)
        if node.op == "index":
            return scope[node.value]
        if node.op == "tuple":
            return self.evaluate_index(node.args, scope)
        value = self.evaluate_number(node, scope)
        if value % 1:
            raise UnreadableAnswer(f"expected an integer index, got {value:g}")
        return int(value)

    def evaluate_number(self, node: Node, scope: Scope) -> float:
        match node.op:
            case "number":
                return float(node.value)
            case "parameter":
                return self._get_parameter_value(node.value, self.evaluate_index(node.args, scope))
            case "index" | "label" if isinstance(member := self.evaluate_member(node, scope), int):
                return member
            case "call" if node.value == "len":
                return len(self.evaluate_set(node.args[0], scope))
            case "aggregate":
                terms = [
                    self.evaluate_number(node.args[0], inner_scope)
                    for inner_scope in self.iterate_scopes(node.args[1:], scope)
                ]
                return float(FUNCTIONS[node.value](*terms))
            case "cases" if value := self._select_case(node, scope):
                return self.evaluate_number(value, scope)
            case "add" | "mul" | "neg" | "inv" | "pow" | "call":
                return _apply_operator(node, [self.evaluate_number(arg, scope) for arg in node.args])
        raise UnreadableAnswer(f"expected a constant expression, got a `{node.op}` expression")

    def evaluate_set(self, node: Node, scope: Scope) -> Sequence[Any]:
        match node.op:
            case "set" if node.value in self.values.sets:
                return self.values.sets[node.value]
            case "set" if not node.args:
                if node.value not in self._defined_sets:
                    self._defined_sets[node.value] = self.evaluate_set(self._definitions[node.value].body, {})
                return self._defined_sets[node.value]
            case "set":
                definition = self._definitions[node.value]
                inner_scope = dict(zip(definition.indices, self.evaluate_index(node.args, scope), strict=True))
                return self.evaluate_set(definition.body, inner_scope)
            case "index" if isinstance(scope[node.value], tuple):
                return tuple(scope[node.value])
            case "cases" if value := self._select_case(node, scope):
                return self.evaluate_set(value, scope)
            case "list":
                return [self.evaluate_member(arg, scope) for arg in node.args]
            case "aggregate":
                return [
                    *dict.fromkeys(
                        self.evaluate_member(node.args[0], inner_scope)
                        for inner_scope in self.iterate_scopes(node.args[1:], scope)
                    )
                ]
            case "span":
                first, last, *step = self.evaluate_index(node.args, scope)
                return range(int(first), int(last) + 1, *map(int, step))
            case "used":
                key, position = node.value
                return list(dict.fromkeys(index[position] for index in self.referenced_columns[key]))
            case "subsets":
                superset = self.evaluate_set(node.args[0], scope)
                self.count_steps(2 ** min(len(superset), 30))
                sizes = range(1, len(superset) + (node.value == "subseteq"))
                return [subset for size in sizes for subset in combinations(superset, size)]
            case "setop":
                left, right = (self.evaluate_set(arg, scope) for arg in node.args)
                self.count_steps(len(left) * len(right))
                if node.value == "times":
                    return list(product(left, right))
                if node.value == "union":
                    return list(dict.fromkeys([*left, *right]))
                return [member for member in left if (member in right) == (node.value == "intersection")]
        raise UnreadableAnswer(f"expected a set, got a `{node.op}` expression")

    def _select_case(self, node: Node, scope: Scope) -> Node | None:
        cases = zip(node.args[::2], node.args[1::2], strict=True)
        return next((value for condition, value in cases if self.evaluate_condition(condition, scope)), None)

    def evaluate_condition(self, node: Node, scope: Scope) -> bool:
        if node.op in ("all", "or"):
            return (all if node.op == "all" else any)(self.evaluate_condition(arg, scope) for arg in node.args)
        if node.op == "not":
            return not self.evaluate_condition(node.args[0], scope)
        if node.op != "chain":
            raise UnreadableAnswer(f"expected a condition on the indices, got a `{node.op}` expression")
        links = zip(node.args, node.value, node.args[1:], strict=False)
        return all(self._evaluate_relation(left, relation, right, scope) for left, relation, right in links)

    def _evaluate_relation(self, left: Node, relation: str, right: Node, scope: Scope) -> bool:
        if relation in ("in", "notin") and right.op == "set" and not right.args:
            return self.contains_member(right.value, self.evaluate_member(left, scope)) == (relation == "in")
        if relation in ("in", "notin"):
            return (self.evaluate_member(left, scope) in self.evaluate_set(right, scope)) == (relation == "in")
        if relation in ("=", "!=") and right.op in ("list", "set"):
            return (set(self.evaluate_set(left, scope)) == set(self.evaluate_set(right, scope))) == (relation == "=")
        if relation in ("=", "!=") and {left.op, right.op} <= {"index", "label", "tuple"}:
            return bool(self.evaluate_member(left, scope) == self.evaluate_member(right, scope)) == (relation == "=")
        return satisfies_sense(
            self.evaluate_number(left, scope) - self.evaluate_number(right, scope), cast(Sense, relation)
        )

    def _get_parameter_value(self, key: SymbolKey, index: tuple[Member, ...]) -> float:
        value = self.values.parameters.get(key, {}).get(index)
        if value is not None:
            return value
        if definition := self._definitions.get(key):
            return self.evaluate_number(definition.body, dict(zip(definition.indices, index, strict=True)))
        raise IndexOutOfRange(f"`{format_column_name(key.name, index)}` not found in the instance data")


def _apply_operator(node: Node, values: list[float]) -> float:
    match node.op:
        case "add":
            return sum(values)
        case "mul":
            return math.prod(values)
        case "neg":
            return -values[0]
        case "inv":
            return 1 / values[0]
        case "pow":
            return math.pow(*values)
    return float(FUNCTIONS[node.value](*values))
