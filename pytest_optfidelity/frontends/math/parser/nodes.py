"""Immutable syntax tree nodes.

The grammar produces `Symbol`, `ScriptNode`, `Word`, `Group` and `Separator` nodes. Name resolution replaces these with
`Reference`, `IndexName`, `Label`, `ListLiteral`, `TupleLiteral` and `Loop` nodes.
The other classes occur in both stages.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import SymbolKey


class Node:
    __slots__ = ("_descendants",)
    children: tuple[Node, ...] = ()

    def walk_tree(self) -> tuple[Node, ...]:
        """Return this node and its descendants in pre-order."""
        if not self.children:
            return (self,)
        descendants: tuple[Node, ...] | None = getattr(self, "_descendants", None)
        if descendants is None:
            nodes, stack = [], list(self.children[::-1])
            while stack:
                nodes.append(node := stack.pop())
                if node.children:
                    stack += node.children[::-1]
            object.__setattr__(self, "_descendants", descendants := tuple(nodes))
        return (self, *descendants)

    def find_all[T: Node](self, node_type: type[T]) -> list[T]:
        return [node for node in self.walk_tree() if type(node) is node_type]

    def find_keys(self) -> list[SymbolKey]:
        """Return the key of each `Reference` in the tree."""
        return [node.key for node in self.walk_tree() if type(node) is Reference]

    def replace_children(self, children: Iterable[Node]) -> Self:
        return self


@dataclass(frozen=True, slots=True)
class Number(Node):
    value: float


@dataclass(frozen=True, slots=True)
class Word(Node):
    """An unparsed component of a script, such as `ij`, `max` or `12`."""

    text: str


@dataclass(frozen=True, slots=True)
class IndexName(Node):
    name: str


@dataclass(frozen=True, slots=True)
class Label(Node):
    """The name of a set member."""

    text: str


@dataclass(frozen=True, slots=True)
class NumberSet(Node):
    """A number set. `letter` is Z, R, N, B, or empty if only a sign is stated. `modifier` is the sign, such as `+`."""

    letter: str
    modifier: str = ""


@dataclass(frozen=True, slots=True)
class Dots(Node):
    """An ellipsis."""


@dataclass(frozen=True, slots=True)
class Separator(Node):
    text: str


@dataclass(frozen=True, slots=True)
class ImplicitRange(Node):
    """The range of a loop that states none, as in `sum_i`."""


@dataclass(frozen=True, slots=True)
class InnerNode(Node):
    children: tuple[Node, ...] = field()

    def replace_children(self, children: Iterable[Node]) -> Self:
        field_names: tuple[str, ...] = self.__match_args__
        return type(self)(tuple(children), *[getattr(self, name) for name in field_names[1:]])


@dataclass(frozen=True, slots=True)
class ScriptNode(InnerNode):
    """A subscript, superscript or bracketed index list, whose `kind` is `_`, `^` or `[`."""

    kind: str


@dataclass(frozen=True, slots=True)
class Symbol(InnerNode):
    """A name as written. The children are its scripts."""

    text: str


@dataclass(frozen=True, slots=True)
class Reference(InnerNode):
    """A variable, parameter or set. The children are its indices."""

    key: SymbolKey


@dataclass(frozen=True, slots=True)
class Group(InnerNode):
    """Bracketed clauses, alternating with `Separator` nodes."""

    brackets: str


@dataclass(frozen=True, slots=True)
class ListLiteral(InnerNode):
    brackets: str = "{}"


@dataclass(frozen=True, slots=True)
class TupleLiteral(InnerNode):
    """A parenthesized list of at least two items."""


@dataclass(frozen=True, slots=True)
class Range(InnerNode):
    """An integer range. The children are its two endpoints and an optional step."""


@dataclass(frozen=True, slots=True)
class Add(InnerNode):
    """The sum of the children."""


@dataclass(frozen=True, slots=True)
class Multiply(InnerNode):
    """The product of the children."""


@dataclass(frozen=True, slots=True)
class Negate(InnerNode):
    """The additive inverse of the only child."""


@dataclass(frozen=True, slots=True)
class Reciprocal(InnerNode):
    """The multiplicative inverse of the only child."""


@dataclass(frozen=True, slots=True)
class Power(InnerNode):
    """An exponentiation. The children are the base and the exponent."""


@dataclass(frozen=True, slots=True)
class Call(InnerNode):
    function: str


@dataclass(frozen=True, slots=True)
class Aggregate(InnerNode):
    """A reduction over a quantifier. `function` is sum, max, min, or set for a set comprehension."""

    function: str

    @property
    def body(self) -> Node:
        return self.children[0]

    @property
    def quantifier(self) -> tuple[Node, ...]:
        return self.children[1:]


@dataclass(frozen=True, slots=True)
class SetOperation(InnerNode):
    operator: str


@dataclass(frozen=True, slots=True)
class Subsets(InnerNode):
    """The non-empty subsets of the only child. `relation` is subset or subseteq."""

    relation: str


@dataclass(frozen=True, slots=True)
class Comparison(InnerNode):
    """A chain of operands, with one relation between each adjacent pair."""

    relations: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Conjunction(InnerNode):
    """True if every child is true."""


@dataclass(frozen=True, slots=True)
class Disjunction(InnerNode):
    """True if at least one child is true."""


@dataclass(frozen=True, slots=True)
class LogicalNot(InnerNode):
    """True if the only child is false."""


@dataclass(frozen=True, slots=True)
class Implication(InnerNode):
    """A chain of formulas, with one connective (`=>`, `->`, `<=>`, `then` or `if`) between each adjacent pair."""

    connectives: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Cases(InnerNode):
    """A piecewise expression. The children alternate between a condition and its value."""


@dataclass(frozen=True, slots=True)
class Loop(InnerNode):
    """Binds `names` to each member of the first child. Other children are outer indices that filter its tuples."""

    names: tuple[str, ...]

    @property
    def iterable(self) -> Node:
        return self.children[0]


@dataclass(frozen=True, slots=True)
class DistinctIndices(InnerNode):
    """Requires two indices to differ if they range over the same set."""


@dataclass(frozen=True, slots=True)
class SharedCondition(InnerNode):
    """A condition copied from `other_index` (`i, j > 1`). It applies only if both indices index the same axis."""

    other_index: str


@dataclass(frozen=True, slots=True)
class ProseFilter(InnerNode):
    """Restricts the only child, an index, by a phrase such as "except the depot"."""

    phrase: str


@dataclass(frozen=True, slots=True)
class ExcludeEndpoint(InnerNode):
    """Excludes the first (`min`) or last (`max`) member from the range of the only child, an index."""

    endpoint: str


IMPLICIT_RANGE = ImplicitRange()


def make_comparison(left: Node, relation: str, right: Node) -> Comparison:
    return Comparison((left, right), (relation,))


def make_loop(names: Iterable[str], iterable: Node) -> Loop:
    return Loop((iterable,), tuple(names))


def get_relations(node: Node | None) -> tuple[str, ...]:
    """Return the relations of `node`, or an empty tuple if it is not a `Comparison`."""
    return node.relations if isinstance(node, Comparison) else ()


def get_key(node: Node | None) -> SymbolKey | None:
    return node.key if isinstance(node, Reference) else None


def get_brackets(node: Node | None) -> str:
    return node.brackets if isinstance(node, Group | ListLiteral) else ""


def get_plain_name(node: Node | None) -> str:
    """Return the text of a `Symbol` without scripts, or an empty string for any other node."""
    return node.text if isinstance(node, Symbol) and not node.children else ""


def find_numbers(tree: Node) -> list[float]:
    return [number.value for number in tree.find_all(Number)]


def evaluate_constant(node: Node) -> float | None:
    """Return the value of an arithmetic expression of numbers, or None if `node` is not one."""
    if isinstance(node, Number):
        return node.value
    if not isinstance(node, Add | Multiply | Negate | Reciprocal | Power):
        return None
    values = []
    for child in node.children:
        if (value := evaluate_constant(child)) is None:
            return None
        values.append(value)
    try:
        if isinstance(node, Add | Multiply):
            return sum(values) if isinstance(node, Add) else math.prod(values)
        return -values[0] if isinstance(node, Negate) else 1 / values[0] if len(values) == 1 else math.pow(*values)
    except ArithmeticError, ValueError:
        return None


def get_literal_member(node: Node) -> Member | None:
    """Return the set member that an integer, a label or a name in a list literal denotes."""
    match node:
        case Number(value) if value % 1 == 0:
            return int(value)
        case Label(text) | IndexName(text):
            return text
        case Reference(indices, key) if all(isinstance(index, Number) for index in indices):
            return key.name + "".join(f"{value:g}" for value in find_numbers(node))
    return None
