"""A symbolic model with resolved symbols, before grounding.

Expressions are trees of one type, `Node`. By `op`, with what `value` holds in brackets:

    number (float), index (its name), label (a member's name), big_m
    parameter, variable (a Key; `args` are the indices)
    add, mul, neg, inv, pow, call (max, min, abs, len, floor, ceil, mod, sqrt)
    aggregate (sum, max or min; `args` are the body, then the quantifier)
    cases (`args` are conditions and values in turn)
    set (a Key), list, tuple, span, subsets, setop (the operator), used (a variable's Key and a position)
    chain (the relations between `args`), all, or, not, implies, domain (a Domain)
    for (the names of the indices that run over `args[0]`)

A quantifier is a sequence of `for` nodes and conditions.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.sparse_model import Column, Source


class Node(NamedTuple):
    op: str
    args: tuple[Node, ...] = ()
    value: Any = None

    def walk(self) -> Iterator[Node]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += node.args[::-1]

    def collect_values(self, *ops: str) -> list[Any]:
        return [node.value for node in self.walk() if node.op in ops]


def make_number(value: float) -> Node:
    return Node("number", value=float(value))


def make_comparison(left: Node, relation: str, right: Node) -> Node:
    return Node("chain", (left, right), (relation,))


class SymbolKey(NamedTuple):
    """A symbol's name and index count: `T` and `T_i` are different symbols."""

    name: str
    arity: int = 0


class Statement(NamedTuple):
    body: Node
    quantifier: tuple[Node, ...]
    source: Source


class Definition(NamedTuple):
    """A parameter or a set that is defined by a formula."""

    indices: tuple[str, ...]
    body: Node


class Support(NamedTuple):
    """A sparse index set, and the index positions of a variable whose values must form a member of that set."""

    set: SymbolKey
    positions: tuple[int, ...]


@dataclass(frozen=True)
class SymbolicModel:
    objective: Statement
    maximize: bool
    statements: tuple[Statement, ...]
    # The template for the columns of each variable.
    variables: Mapping[SymbolKey, Column]
    definitions: Mapping[SymbolKey, Definition] = field(default_factory=dict)
    # Variables declared for distinct indices only.
    off_diagonal: frozenset[SymbolKey] = frozenset()
    # Variables declared over sparse sets. Their entries outside the set are 0.
    supports: Mapping[SymbolKey, tuple[Support, ...]] = field(default_factory=dict)
    # For a variable in `supports`: a condition that its indices must also satisfy.
    conditions: Mapping[SymbolKey, Definition] = field(default_factory=dict)
    # Variable indices wrap around at the ends of their sets.
    is_cyclic: bool = False


Index = tuple[Member, ...]


@dataclass(frozen=True)
class BoundData:
    """The data of one instance, keyed by the symbols of the symbolic model."""

    sets: Mapping[SymbolKey, tuple[Any, ...]] = field(default_factory=dict)
    parameters: Mapping[SymbolKey, Mapping[Index, float]] = field(default_factory=dict)
    # The member for each label, and for each of the spec's sets the label of each member.
    members: Mapping[str, Member] = field(default_factory=dict)
    labels: Mapping[str, Mapping[Member, Member]] = field(default_factory=dict)
