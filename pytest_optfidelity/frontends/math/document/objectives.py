"""Finds the formula that belongs to a "minimize" or "maximize", which can precede it by several blocks."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.placement import is_standalone_run
from pytest_optfidelity.frontends.math.lexer.tokens import INEQUALITY_RELATIONS
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseGroup, ClauseRun
from pytest_optfidelity.frontends.math.parser.nodes import (
    Add,
    Aggregate,
    Call,
    Comparison,
    Disjunction,
    Group,
    Implication,
    Multiply,
    Negate,
    Node,
    Number,
    Power,
    Symbol,
    get_brackets,
    get_relations,
)
from pytest_optfidelity.frontends.math.parser.sentences import Clause

_SENSE = re.compile(r"(?<!not )\b(m(?:ax|in))(?:imi[sz](?:e[sd]?|ing|ation)\b|(?= :?$|$| (?:total|the)\b))")
_ENDS_WITH_SENSE = re.compile(r"(?<!not )\bm(?:ax|in)imi[sz](?:e[sd]?|ing|ation)[ :]*$|(?:^|[:|)] )\W*m(?:ax|in)[ :]*$")
_NAME_LINK = r"(?::|(?:, )?(?:given by|defined as|which is))"
_SENSE_AND_NAME = re.compile(rf"(?<!not )\bm(?:ax|in)(?:imi[sz]e)? § {_NAME_LINK}$")
_SUBORDINATE_PREFIX = re.compile(r"(?:^to|\b(?:in order to|so as to|equivalently,?|thereby|thus|i\.e\. ?,?)) $")
# In "M can be set to max u_ij", `max` is a function.
_VALUE_PHRASE = re.compile(
    r"§ (?:\w+ ){0,2}(?:set to|chosen as|taken as|equal to|at least|larger than|greater than) m(?:ax|in)imize$"
)


class ObjectiveMatch(NamedTuple):
    sense: str
    # True if the sense word or its label introduces the formula.
    is_explicit: bool


class ObjectiveTracker:
    def __init__(self) -> None:
        # The sense that has no formula yet, and the most recent sense.
        self._pending_sense = self._last_sense = ""
        self._has_objective = False

    def enter_block(self, block: TextBlock) -> None:
        if block.heading_kind in (SectionKind.CONSTRAINTS, SectionKind.VARIABLES, SectionKind.PARAMETERS) or (
            block.follows_rule and block.heading_kind is not SectionKind.OBJECTIVE
        ):
            self._pending_sense = ""

    def scan_text(self, text: str, section: SectionKind) -> None:
        if matches := list(_SENSE.finditer(text)) if "m" in text else None:
            self._last_sense = _select_sense(matches, text)
            is_imperative = re.search(r"imi[sz]e\b", text) or re.match(r"\W*m(?:ax|in)\W*$", text)
            if section is not SectionKind.CONSTRAINTS or is_imperative:
                self._pending_sense = self._last_sense

    def match_objective(
        self, run: ClauseRun, group: ClauseGroup, block: TextBlock, preamble_text: str
    ) -> ObjectiveMatch | None:
        """Return the match if the first clause of `group` is an objective."""
        clause, node = group.clauses[0], group.clauses[0].node
        sense = self._pending_sense or (self._last_sense if block.section is SectionKind.OBJECTIVE else "")
        if not sense or clause.is_parenthetical:
            return None
        introduction = run.prefix_text or preamble_text or block.title
        follows_sense = bool(_ENDS_WITH_SENSE.search(run.preceding_text or introduction))
        if isinstance(node, Symbol) and _is_expression_label(run):
            return None
        follows_sense |= bool(_SENSE_AND_NAME.search(run.prefix_text))
        if _VALUE_PHRASE.search(run.prefix_text) or not (follows_sense or self._is_objective_position(run, clause)):
            return None
        if node is None:
            is_malformed = follows_sense or (
                bool(self._pending_sense) and is_standalone_run(run) and len(clause.tokens) > 4
            )
            is_row = any(token.text in INEQUALITY_RELATIONS or token.text == "in" for token in clause.tokens)
            return ObjectiveMatch(sense, follows_sense) if is_malformed and not is_row else None
        operands = node.children if get_relations(node) and set(get_relations(node)) <= {"=", "approx"} else (node,)
        is_name = isinstance(operands[-1], Symbol) and _is_objective_name(run, introduction, follows_sense)
        if isinstance(operands[0], Comparison | Disjunction | Implication) or not (is_name or _is_expression(operands)):
            return None
        has_sense = bool(_SENSE.search(introduction))
        is_unannounced = not has_sense and (self._has_objective or not self._pending_sense)
        if (
            len(operands) > 1
            and (is_unannounced or block.section is SectionKind.CONSTRAINTS or operands[1:] == (Number(1),))
            and not follows_sense
            and _is_row(operands, group)
        ):
            return None
        self._pending_sense, self._has_objective = "", True
        return ObjectiveMatch(sense, follows_sense or (has_sense and is_standalone_run(run)))

    def _is_objective_position(self, run: ClauseRun, clause: Clause) -> bool:
        if is_standalone_run(run) or _SENSE.search(run.prefix_text) or "objective" in run.prefix_text:
            return True
        return bool(self._pending_sense) and len(run.prefix_text.split()) <= 3 and clause.is_comparison


def _select_sense(matches: Sequence[re.Match[str]], text: str) -> str:
    """Return the sense of the main clause of `text`, or an empty string if `matches` do not determine one."""
    if matches[-1].end() == len(text) or len({match[1] for match in matches}) == 1:
        return matches[-1][1]
    senses = {
        match[1]
        for match in matches
        if match[0].endswith("e") and not _SUBORDINATE_PREFIX.search(text, max(match.start() - 20, 0), match.start())
    }
    return senses.pop() if len(senses) == 1 else ""


def _is_expression(operands: Sequence[Node]) -> bool:
    is_set = get_brackets(operands[-1]) == "{}" and len(operands[-1].children) > 1
    return not is_set and any(
        isinstance(operand, Add | Multiply | Aggregate | Negate | Call | Group | Power) and operand.find_all(Symbol)
        for operand in operands
    )


def _is_expression_label(run: ClauseRun) -> bool:
    """Return whether `run` is a name that a colon or a defining phrase links to an expression.

    An example is `z` in "minimize z: 3x + 2y".
    """
    clauses = run.sentence.clauses
    later_clauses = (
        clauses[clauses.index(run.clauses[-1]) + 1 :] if re.fullmatch(_NAME_LINK, run.following_text) else []
    )
    return bool(later_clauses) and not later_clauses[0].is_comparison


def _is_objective_name(run: ClauseRun, introduction: str, follows_sense: bool) -> bool:
    """Return whether the single symbol in `run` follows the objective sense and ends its phrase ("minimize Z")."""
    is_introduced = follows_sense or (introduction.endswith(":") and _SENSE.search(introduction))
    is_last = not re.match(r"\w", run.following_text) or re.match(r"s\.t|subject|where", run.following_text)
    return bool(is_introduced and is_last and len(run.preceding_text.split()) < 12)


def _is_row(operands: Sequence[Node], group: ClauseGroup) -> bool:
    """Return whether the equation of `operands` is a constraint, and not a named objective or an expanded sum."""
    first, last = operands[0], operands[-1]
    is_expansion = isinstance(first, Aggregate) and isinstance(last, Add) and not last.find_all(Aggregate)
    if is_expansion:
        summed_names = {symbol.text for symbol in first.find_all(Symbol)}
        is_expansion = all(
            any(symbol.text.rstrip("0123456789") in summed_names for symbol in term.find_all(Symbol))
            for term in last.children
        )
    return bool(group.quantifier) or not (isinstance(first, Symbol) or is_expansion)
