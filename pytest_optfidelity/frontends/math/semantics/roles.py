"""Recognizes the symbols whose role follows from their position or their name: sets, spec parameters and big-M."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from pytest_optfidelity.frontends.math.parser.nodes import (
    IMPLICIT_RANGE,
    Add,
    Aggregate,
    Call,
    Comparison,
    IndexName,
    Label,
    ListLiteral,
    Loop,
    Node,
    Range,
    Reference,
    SetOperation,
    TupleLiteral,
    get_brackets,
    get_key,
    get_relations,
    make_loop,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import filter_loops
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.stated_values import FormulaDefinition, StatedValues
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import normalize_name

_BIG_M_NAME = re.compile(r"(?i:big_?m)|M(?:[_^]\w+)?$")
BIG_M_DESCRIPTION = re.compile(
    r"\bbig[- ]*[mM]\b|\b(?:large|big)(?: enough| positive)* (?:constant|number|value)|sufficiently large"
)
_BIG_M_WORD = re.compile(r"\b(?:large\w*|big|huge|bound\w*|constants?|enough|suffic\w+|link\w*|penalty|m)\b")
# "The end of the shift, which also serves as big-M" describes data.
_SECONDARY_USE = re.compile(
    r"(?<=\w\w) \W*(?:which |that |it |and |is |can be )*(?:also|serv\w+|used|act\w+|doubl\w+) .*"
)
# Maps each index in scope to its range.
type IndexScope = Mapping[str, Node]


class SymbolUse(NamedTuple):
    reference: Reference
    scope: IndexScope


class Membership(NamedTuple):
    """A membership of an index tuple in a set, as a loop or a condition. A component that is not an index is None."""

    index_names: tuple[str | None, ...]
    set_key: SymbolKey


def collect_uses(trees: Iterable[Node]) -> dict[SymbolKey, list[SymbolUse]]:
    uses: dict[SymbolKey, list[SymbolUse]] = {}
    stack: list[tuple[Node, IndexScope]] = [(tree, {}) for tree in reversed(list(trees))]
    while stack:
        node, scope = stack.pop()
        if isinstance(node, Aggregate) and node.quantifier:
            loops = (
                loop
                for loop in filter_loops(node.quantifier)
                if len(loop.names) == 1 and loop.iterable != IMPLICIT_RANGE
            )
            scope = {**scope, **{loop.names[0]: loop.iterable for loop in loops}}
        elif isinstance(node, Reference):
            uses.setdefault(node.key, []).append(SymbolUse(node, scope))
        stack += [(child, scope) for child in node.children[::-1]]
    return uses


def iter_memberships(trees: Iterable[Node]) -> Iterator[Membership]:
    for node in (node for tree in trees for node in tree.walk_tree()):
        if isinstance(node, Loop) and isinstance(node.iterable, Reference):
            yield Membership(node.names, node.iterable.key)
        elif get_relations(node) == ("in",) and (set_key := get_key(node.children[1])):
            member = node.children[0]
            if isinstance(member, TupleLiteral | IndexName):
                parts = member.children or (member,)
                yield Membership(tuple(part.name if isinstance(part, IndexName) else None for part in parts), set_key)


def find_set_keys(trees: Iterable[Node]) -> set[SymbolKey]:
    """Return the keys that occur where a set, or the size of a set, is expected."""
    keys: set[SymbolKey] = set()
    for node in (node for tree in trees for node in tree.walk_tree() if node.children):
        if isinstance(node, Loop) or (isinstance(node, Call) and node.function == "len"):
            keys.update(_iter_outermost_keys(node.children[0]))
        elif get_relations(node)[-1:] in (("in",), ("notin",)) and isinstance(
            node.children[0], IndexName | TupleLiteral | Add
        ):
            keys.update(_iter_outermost_keys(node.children[-1]))
        elif isinstance(node, Reference) or (
            isinstance(node, Comparison) and any(isinstance(side, IndexName) for side in node.children)
        ):
            # In the position of an index, `|T|` is a cardinality.
            arguments = (call.children[0] for call in node.find_all(Call) if call.function == "abs")
            keys.update(
                argument.key for argument in arguments if isinstance(argument, Reference) and not argument.children
            )
    return keys


def _iter_outermost_keys(node: Node) -> Iterator[SymbolKey]:
    if isinstance(node, Reference):
        yield node.key
    elif not isinstance(node, ListLiteral | Aggregate) or get_brackets(node) == "[]":
        for child in node.children:
            yield from _iter_outermost_keys(child)


def find_parameter_by_name(key: SymbolKey, problem: Problem) -> Declaration | None:
    for parameter in problem.parameters.values():
        is_same_name = (
            normalize_name(parameter.name) == normalize_name(key.name)
            if len(key.name) > 2
            else parameter.name == key.name
        )
        if is_same_name and len(parameter.sets) == key.arity:
            return parameter
    return None


def is_big_m(key: SymbolKey, candidate: CandidateModel) -> bool:
    description = _SECONDARY_USE.sub("", candidate.get_description(key))
    has_other_meaning = description and (
        key.arity or not _BIG_M_WORD.search(description)
    )  # "M_s: start of maintenance"
    return bool(BIG_M_DESCRIPTION.search(description) or (_BIG_M_NAME.match(key.name) and not has_other_meaning))


def get_spec_set_key(name: str) -> SymbolKey:
    """Return the key of the spec's set `name`, which is independent of the answer's name for it."""
    return SymbolKey(f"set {name}")


def collect_needed_formulas(
    trees: list[Node], values: StatedValues, variables: Collection[SymbolKey]
) -> dict[SymbolKey, list[FormulaDefinition]]:
    """Return the formulas of the symbols in `trees`, transitively. Their bodies are appended to `trees`."""
    formulas: dict[SymbolKey, list[FormulaDefinition]] = {}
    for tree in trees if values.formulas else ():
        for key in (*tree.find_keys(), *(SymbolKey(label.text) for label in tree.find_all(Label))):
            if key in formulas or key in variables:
                continue
            usable = [
                formula
                for formula in values.formulas.get(key, ())
                if {key, *variables}.isdisjoint(formula.body.find_keys())
            ]
            if usable:
                formulas[key] = usable
                is_iterated = any(get_key(loop.iterable) == key for other in trees for loop in other.find_all(Loop))
                trees += [
                    make_loop([""], body)
                    if is_iterated and isinstance(body, Range | SetOperation | Reference)
                    else body
                    for _, body in usable
                ]
    return formulas
