"""Evaluates the sets whose members the answer lists."""

from pytest_optfidelity.frontends.math.parser.nodes import (
    ListLiteral,
    Node,
    Number,
    Range,
    Reference,
    SetOperation,
    evaluate_constant,
    get_literal_member,
)
from pytest_optfidelity.frontends.math.semantics.stated_values import StatedValues
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import SymbolKey

MAX_LITERAL_SET_SIZE = 10_000


class LiteralSets:
    def __init__(self, values: StatedValues, allows_symbolic_sizes: bool) -> None:
        """Initialize the evaluator. With `allows_symbolic_sizes`, range endpoints can be symbols that have `values`."""
        self._values, self._allows_symbolic_sizes = values, allows_symbolic_sizes

    def get_set_members(self, key: SymbolKey) -> list[Member] | None:
        if key in self._values.sets:
            return list(self._values.sets[key])
        member_lists = (self._evaluate_literal(body) for _, body in self._values.formulas.get(key, ()))
        return next((members for members in member_lists if members is not None), None)

    def get_range_members(self, iterable: Node) -> list[Member] | None:
        return (
            self.get_set_members(iterable.key) if isinstance(iterable, Reference) else self._evaluate_literal(iterable)
        )

    def _evaluate_literal(self, node: Node) -> list[Member] | None:
        if isinstance(node, Range) and len(node.children) == 2:
            first, last = (evaluate_constant(self._substitute_sizes(limit)) for limit in node.children)
            if first is None or last is None or first % 1 or last % 1 or last - first > MAX_LITERAL_SET_SIZE:
                return None
            return list(range(int(first), int(last) + 1))
        members = [get_literal_member(child) for child in node.children] if isinstance(node, ListLiteral) else [None]
        return None if None in members else [member for member in members if member is not None]

    def _substitute_sizes(self, node: Node) -> Node:
        if isinstance(node, Reference) and self._allows_symbolic_sizes and () in self._values.entries.get(node.key, ()):
            return Number(self._values.entries[node.key][()])
        return node.replace_children(map(self._substitute_sizes, node.children))


def get_superset(iterable: Node) -> Node:
    """Return the leftmost operand of the set difference `iterable`, or `iterable` itself if it is not one."""
    while isinstance(iterable, SetOperation) and iterable.operator == "minus":
        iterable = iterable.children[0]
    return iterable
