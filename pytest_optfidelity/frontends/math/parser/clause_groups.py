"""Groups a sentence's clauses into runs, and each run into formulas with their quantifier."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from pytest_optfidelity.frontends.math.lexer.tokens import INEQUALITY_RELATIONS, Token, TokenKind
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Aggregate,
    Call,
    Comparison,
    Group,
    Node,
    Number,
    ScriptNode,
    Separator,
    Symbol,
    get_plain_name,
    get_relations,
)
from pytest_optfidelity.frontends.math.parser.sentences import Clause, Sentence

_CONNECTORS = frozenset([",", ";", "and", "for", "if", "where"])
_CONNECTOR_PRECEDENCE = ("for", "if", "where", ":", "|", "and", ";")


@dataclass(eq=False, slots=True)
class ClauseRun:
    """Consecutive clauses that only commas and connectives separate. They are `sentence.parts[start:end]`."""

    sentence: Sentence
    start: int
    end: int
    # The text of the sentence before and after the run.
    prefix_text: str
    suffix_text: str
    # The text back to the previous run, and up to the next run.
    preceding_text: str
    following_text: str
    clauses: list[Clause]
    # The connector before each clause: `for`, `if`, `where`, `:`, `|`, `and` or a comma.
    connectors: list[str]


@dataclass(eq=False, slots=True)
class ClauseGroup:
    """Formulas that share a quantifier and a list of conditions."""

    clauses: list[Clause] = field(default_factory=list)
    quantifier: list[Clause] = field(default_factory=list)
    # Indices into `quantifier` at which `and` or `for` occurs: in `for all i and k = 1, 2`, the range is only for k.
    quantifier_breaks: list[int] = field(default_factory=list)
    # True if the quantifier starts with `if`, and so selects a case.
    is_case: bool = False
    # Clauses after `if` that can contain variables.
    conditions: list[Clause] = field(default_factory=list)

    def get_quantifier_nodes(self) -> list[Node]:
        """Return the parsed quantifier clauses, with a `Separator` at each break."""
        nodes: list[Node] = []
        for index, clause in enumerate(self.quantifier):
            nodes += [Separator("for")] * (index in self.quantifier_breaks) + ([clause.node] if clause.node else [])
        return nodes


def split_runs(sentence: Sentence) -> list[ClauseRun]:
    texts = sentence.part_texts if sentence.clauses else []
    index_lists: list[list[int]] = []
    has_for = False
    for index, part in enumerate(sentence.parts if texts else ()):
        if isinstance(part, Clause):
            between = texts[index_lists[-1][-1] + 1 : index] if index_lists else ["."]
            # The colon of `for all i, j: i != j` introduces a condition.
            is_condition = between in ([":"], ["|"]) and has_for and not _is_cell_border(sentence.parts[index - 1])
            if is_condition or all(text in _CONNECTORS for text in between):
                index_lists[-1].append(index)
                has_for = has_for or "for" in between
            else:
                index_lists.append([index])
                has_for = False
    runs = []
    for run_index, indices in enumerate(index_lists):
        start, end = indices[0], indices[-1] + 1
        previous_end = index_lists[run_index - 1][-1] + 1 if run_index else 0
        next_start = index_lists[run_index + 1][0] if run_index + 1 < len(index_lists) else len(texts)
        text_ranges = (0, start), (end, len(texts)), (previous_end, start), (end, next_start)
        prefix, suffix, preceding, following = (sentence.get_text(*text_range) for text_range in text_ranges)
        connectors = [
            next((text for text in _CONNECTOR_PRECEDENCE if text in texts[previous + 1 : index]), ",")
            for previous, index in pairwise([max(start - 3, previous_end) - 1, *indices])
        ]
        clauses = [part for part in sentence.parts[start:end] if isinstance(part, Clause)]
        runs.append(ClauseRun(sentence, start, end, prefix, suffix, preceding, following, clauses, connectors))
    return runs


def _is_cell_border(part: Token | Clause) -> bool:
    return isinstance(part, Token) and part.kind is TokenKind.CELL_BORDER


def split_groups(run: ClauseRun, index_names: Collection[str]) -> list[ClauseGroup]:
    groups = [ClauseGroup()]
    for clause, connector in zip(run.clauses, run.connectors, strict=True):
        group = groups[-1]
        if _is_index_clause(clause, index_names) or _continues_quantifier(group, clause, connector):
            is_break = connector in ("and", "for") and not isinstance(clause.node, Number)
            group.quantifier_breaks += [len(group.quantifier)] * is_break
            group.is_case |= connector == "if" and not group.quantifier
            group.quantifier.append(clause)
        elif connector == "if" and clause.is_comparison and group.clauses:
            group.conditions.append(clause)
        elif group.quantifier or group.conditions:
            groups.append(ClauseGroup([clause]))
        else:
            group.clauses.append(clause)
    return groups


def find_quantified_names(clause: Node) -> list[str]:
    """Return the names that the quantifier `clause` can bind, such as `i` and `j` in `(i, j) in A`."""
    operands: Sequence[Node] = [clause]
    if isinstance(clause, Comparison):
        is_ordering = set(clause.relations) <= {*INEQUALITY_RELATIONS, "!="}
        operands = clause.children if is_ordering else clause.children[: 1 if clause.relations == ("in", "=") else -1]
    items = (item for operand in operands for item in (operand.children if isinstance(operand, Group) else [operand]))
    return [name for item in items if (name := get_plain_name(item))]


def _is_index_clause(clause: Clause, index_names: Collection[str]) -> bool:
    """Return whether `clause` is a range of indices or a condition on them."""
    node = clause.node
    if node is None or not index_names or (node.find_all(Aggregate) and not get_plain_name(node.children[0])):
        return False
    if any(name in index_names for name in find_quantified_names(node)):
        return not isinstance(node, Comparison) or node.relations[0] in ("in", "notin") or _has_plain_subject(node)
    if get_relations(node) == ("=",) and get_plain_name(node.children[0]):
        return False
    has_index = any(symbol.text in index_names for symbol in node.find_all(Symbol))
    return clause.is_comparison and has_index and _has_plain_subject(node)


def _has_plain_subject(node: Node) -> bool:
    if not any(symbol.children for symbol in node.find_all(Symbol)):
        return True
    subject = get_plain_name(node.children[0])
    return bool(subject) and not node.find_all(Aggregate) and not re.fullmatch(r"[A-Z]", subject)


def _continues_quantifier(group: ClauseGroup, clause: Clause, connector: str) -> bool:
    node = clause.node
    if not group.quantifier or node is None:
        return False
    if clause.is_comparison:
        is_filter = connector == "where" and get_relations(node)[:1] in (("<",), (">",), ("!=",))
        return is_filter or (connector in (":", "|") and isinstance(node, Comparison)) or _is_subset_size(node)
    last = next((earlier.node for earlier in reversed(group.quantifier) if earlier.is_comparison), None)
    is_list_connector = connector == "," or (connector == "and" and isinstance(node, Number))  # `i = 1, 2 and 4`
    if not isinstance(last, Comparison) or not is_list_connector:
        return False
    has_indices = any(script.kind != "^" for script in node.find_all(ScriptNode))
    if has_indices and group.quantifier[-1].tokens[-1].kind is not TokenKind.ELLIPSIS:
        return False
    first_member = last.children[-1]
    if last.relations == ("!=",):  # `v != s, t`
        return isinstance(node, Number) or bool(get_plain_name(node))
    if last.relations[-1] == "=":
        return isinstance(first_member, Number | Symbol | Add)
    return last.relations[-1] == "in" and isinstance(first_member, Number)


def _is_subset_size(node: Node) -> bool:
    """Return whether `node` only bounds a cardinality, as in `2 <= |S| <= n - 1`."""
    has_cardinality = any(get_plain_name(call.children[0]).isupper() for call in node.find_all(Call) if call.children)
    return (
        has_cardinality
        and get_relations(node) != ("=",)
        and not any(symbol.children for symbol in node.find_all(Symbol))
    )
