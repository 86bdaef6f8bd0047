"""Expands formulas that list several subjects or several values."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Aggregate,
    Call,
    Comparison,
    Dots,
    Group,
    Multiply,
    Negate,
    Node,
    Number,
    ScriptNode,
    Separator,
    Symbol,
    Word,
    make_comparison,
)
from pytest_optfidelity.frontends.math.parser.sentences import Clause

MAX_LISTED_INDEX_DIGITS = 2


class ExpandedFormula(NamedTuple):
    """One formula of a list. `body` is None if the clauses form no statement, and `error` is then the cause."""

    body: Node | None
    error: str = ""


def expand_clauses(
    clauses: Sequence[Clause], is_strict: bool, has_description: bool = False
) -> Iterator[ExpandedFormula]:
    """Yield the formulas of `clauses`, one for each listed subject (`x, y >= 0`) and each sign of `±`.

    With `is_strict`, a clause that belongs to no formula is an error. `has_description` exempts the last clause, which
    can start the prose that follows.
    """
    for formula in _expand_lists(clauses, is_strict, has_description):
        if formula.body is not None and Word("±") in formula.body.walk_tree():
            yield from (ExpandedFormula(_substitute_sign(formula.body, sign)) for sign in "+-")
        else:
            yield formula


def _substitute_sign(node: Node, sign: str) -> Node:
    return (
        Word(sign)
        if node == Word("±")
        else node.replace_children(_substitute_sign(child, sign) for child in node.children)
    )


def _expand_lists(clauses: Sequence[Clause], is_strict: bool, has_description: bool) -> Iterator[ExpandedFormula]:
    has_comparison = any(clause.is_comparison for clause in clauses)
    listed_subjects: list[Node] = []
    index = 0
    while index < len(clauses):
        clause, node = clauses[index], clauses[index].node
        index += 1
        if node is None:
            if clause.is_comparison or (is_strict and (len(clause.tokens) > 2 or has_comparison)):
                yield ExpandedFormula(None, clause.error)
        elif clause.is_comparison:
            bodies, consumed_count = _expand_following_list(node, clauses, index) or (
                _expand_preceding_list(node, listed_subjects),
                0,
            )
            if consumed_count and isinstance(clauses[index + consumed_count - 1].node, Dots):  # `x, y = 0, 1, 2, ...`
                bodies += [
                    bodies[0].replace_children((subject, *bodies[0].children[1:])) for subject in listed_subjects
                ]
            yield from map(ExpandedFormula, bodies)
            index += consumed_count
            listed_subjects = []
        elif isinstance(node, Symbol | Dots | Multiply) and index < len(clauses):
            listed_subjects.append(node)
        elif is_strict and not (has_description and index == len(clauses)):
            is_term = isinstance(node, Add | Aggregate | Multiply | Negate | Call) and bool(node.find_all(Symbol))
            if is_term or has_comparison:
                yield ExpandedFormula(None, f"expected <=, >= or = after `{clause.tokens[-1].text}`")


def _expand_following_list(node: Node, clauses: Sequence[Clause], start: int) -> tuple[list[Node], int] | None:
    """Return the expansion of `node` over the list at `clauses[start]` and the count of consumed clauses, or None."""
    items: list[Node] = []
    while (
        start + len(items) < len(clauses)
        and (item := clauses[start + len(items)].node)
        and not isinstance(item, Comparison)
    ):
        items.append(item)
    end = start + len(items)
    match node:
        case Comparison((subject, Number() as first), ("=",)) if items and isinstance(items[0], Number | Negate):
            members = [part for item in (first, *items) for part in (item, Separator(","))][:-1]
            relation = "in" if isinstance(items[-1], Dots) else "="
            return [make_comparison(subject, relation, Group(tuple(members), "{}"))], len(items)
        case Comparison((Number() as lower, Symbol() as first), ("<=",)):
            match clauses[end].node if end < len(clauses) else None:
                case Comparison((Symbol() as last, Number() as upper), ("<=",)):
                    subjects = _collapse_ellipsis([first, *items, last])
                    return [Comparison((lower, subject, upper), ("<=", "<=")) for subject in subjects], len(items) + 1
            if end == len(clauses) and all(isinstance(item, Symbol) for item in items):
                return [make_comparison(lower, "<=", subject) for subject in (first, *items)], len(items)
    return None


def _expand_preceding_list(node: Node, listed_subjects: Sequence[Node]) -> list[Node]:
    if not isinstance(node, Comparison) or not listed_subjects:
        return [node]
    first, *other_operands = node.children
    if isinstance(first, Symbol | Multiply) and node.relations != ("=",):
        subjects = _collapse_ellipsis([*listed_subjects, first])
    else:
        name = first.text if isinstance(first, Symbol) else None
        subjects = [
            *(subject for subject in listed_subjects if isinstance(subject, Symbol) and subject.text == name),
            first,
        ]
    return [node.replace_children((subject, *other_operands)) for subject in subjects]


def _collapse_ellipsis(subjects: Sequence[Node]) -> Sequence[Node]:
    """Replace `subjects` that contain an ellipsis with their enumerated entries, or else with their base names."""
    if Dots() not in subjects:
        return subjects
    if entries := _expand_numbered_subjects(subjects):
        return entries
    names = dict.fromkeys(subject.text.rstrip("0123456789") for subject in subjects if isinstance(subject, Symbol))
    return [Symbol((), name) for name in names]


def _expand_numbered_subjects(subjects: Sequence[Node]) -> list[Node]:
    """Return every entry of the numbered range `subjects` (`x_2, ..., x_5`), or an empty list if it is not one."""
    match subjects:
        case [
            Symbol((ScriptNode((Word(first),), kind),), name),
            *inner,
            Dots(),
            Symbol((ScriptNode((Word(last),), _),), _),
        ] if len(first) == 1 and len(last) <= MAX_LISTED_INDEX_DIGITS and (first + last).isdecimal():
            entries: list[Node] = [
                Symbol((ScriptNode((Word(str(number)),), kind),), name) for number in range(int(first), int(last) + 1)
            ]
            return entries if entries[1 : len(inner) + 1] == inner and entries[-1:] == [subjects[-1]] else []
    return []
