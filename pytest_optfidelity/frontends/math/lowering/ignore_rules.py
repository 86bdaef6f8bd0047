"""Determines which formulas of a model describe or paraphrase a row, and so add no row themselves."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.models import OUTSIDE_RULE
from pytest_optfidelity.frontends.math.document.placement import RESTATEMENT_PHRASE
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.lexer.tokens import INEQUALITY_RELATIONS, LineMarker, TokenKind, get_token
from pytest_optfidelity.frontends.math.lowering.definitions import SymbolLowerer
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseRun
from pytest_optfidelity.frontends.math.parser.nodes import (
    Implication,
)
from pytest_optfidelity.frontends.math.parser.symbol_splitter import get_base_name
from pytest_optfidelity.ir.symbolic_model import SymbolKey

# A line with at most this many words can be a malformed row, and not a sentence.
MAX_STRAY_WORD_COUNT = 5
MAX_TERM_LIST_LENGTH = 8
PARAPHRASE_RULE = "paraphrases the adjacent row"
EXPLANATION_RULE = "explains a row"
# The start of a line on which unknown text splits one formula into two runs.
_FORMULA_FRAGMENT_PREFIX = re.compile(r"§(?: [^\s(:,=—]+){1,2}")
_SENTENCE_WORD = re.compile(r"\b(?:the|is|are|be|we|this|that|must|should|of|to|than|for|if|at|so)\b|:$")


class IgnoreRuleFinder:
    def __init__(self, lowerer: SymbolLowerer, row_blocks: Collection[int]) -> None:
        """Initialize the finder. `row_blocks` are the indices of the blocks with the objective or a certain row."""
        self._symbols, self._expressions, self._candidate = (
            lowerer.symbols,
            lowerer.expressions,
            lowerer.symbols.candidate,
        )
        self._row_blocks = row_blocks
        self._variable_names = {get_base_name(key) for key in self._symbols.variables}

    def find_rule(self, statement: Statement) -> str:
        """Return the rule that excludes `statement`, which cannot be lowered, or an empty string if none applies."""
        block, run = statement.block, statement.run
        if block.is_outside_model:
            return OUTSIDE_RULE
        if run is None:
            return (
                ""
                if statement.is_certain and statement.body and self._expressions.has_variable(statement.body)
                else "describes no variable"
            )
        has_variable = (
            self._expressions.has_variable(statement.body) if statement.body else self._mentions_variable(run)
        )
        relations = {
            token.text for clause in run.clauses for token in clause.tokens if token.kind is TokenKind.RELATION
        }
        is_row_section = block.section is SectionKind.CONSTRAINTS or (
            block.index > self._candidate.objective_statement.block.index
            and block.section not in (SectionKind.PARAMETERS, SectionKind.VARIABLES)
            and (bool(relations & INEQUALITY_RELATIONS) or _is_equation_row(run))
        )
        if not is_row_section and (
            not has_variable
            or not statement.is_certain
            or (relations <= {"=", "approx"} and block.section is not SectionKind.NONE)
        ):
            return "description"
        if (
            not has_variable
            and statement.body is None
            and all(get_token(clause.tokens, 1).text == "=" for clause in run.clauses if clause.node is None)
        ):
            return "unused data"
        if not relations and (
            (run.prefix_text and self._precedes_unlabeled_row(block)) or self._is_part_of_next_row(run, block)
        ):
            return PARAPHRASE_RULE  # one term of the row below
        if not has_variable and self._is_in_restatement_list(block):
            return PARAPHRASE_RULE
        is_sentence = (
            bool(_SENTENCE_WORD.search(block.text))
            or run.clauses[0].is_parenthetical
            or len(re.findall("[a-z]{2,}", block.text)) > MAX_STRAY_WORD_COUNT
        )
        if statement.role is StatementRole.STANDALONE or statement.role is StatementRole.DECLARATION:
            is_in_words = not has_variable and (
                is_sentence
                or any(
                    len(token.text) > 3 and token.kind is TokenKind.NAME
                    for clause in run.clauses
                    for token in clause.tokens
                )
                or not any(token.kind is TokenKind.NAME for clause in run.clauses for token in clause.tokens)
            )
            return PARAPHRASE_RULE if is_in_words and self._has_adjacent_row(block) else ""
        if has_variable and statement.body is None and _FORMULA_FRAGMENT_PREFIX.fullmatch(run.prefix_text):
            return ""
        preamble = self._candidate.blocks[block.index - 1]
        is_first_in_item = not run.prefix_text and preamble.is_list_item and preamble.index not in self._row_blocks
        if is_first_in_item and has_variable and block.line.is_display_math and block.index + 1 not in self._row_blocks:
            return ""  # the only formula of its list item restates no other row
        if not has_variable and is_sentence and not relations & INEQUALITY_RELATIONS:
            return "has no variable"
        return (
            PARAPHRASE_RULE
            if (is_sentence or block.index in self._row_blocks) and self._has_adjacent_row(block)
            else ""
        )

    def _has_adjacent_row(self, block: TextBlock) -> bool:
        """Return whether a row is in the same list item as `block`, or within three blocks if `block` is in no list."""
        blocks = self._candidate.blocks
        if block.is_list_item and self._precedes_unlabeled_row(block):
            return True
        for other in blocks[block.index : block.index + 4]:
            if (
                other is not block
                and other.is_list_item
                and block.is_list_item
                and other.line.indent <= block.line.indent
                and other.line.marker is block.line.marker
            ):
                break
            if other.index in self._row_blocks:
                return True
        is_new_item = block.is_list_item and not any(
            other.is_list_item and (other.line.indent < block.line.indent or other.line.marker is not block.line.marker)
            for other in blocks[max(block.index - 3, 0) : block.index]
        )
        return not is_new_item and any(index in self._row_blocks for index in range(block.index - 3, block.index))

    def _precedes_unlabeled_row(self, block: TextBlock) -> bool:
        """Return whether `block` is a list item and the next row is not, so that the list explains that row."""
        for other in self._candidate.blocks[block.index + 1 : block.index + 1 + MAX_TERM_LIST_LENGTH]:
            if other.line.marker is LineMarker.HEADING or (
                other.is_list_item and other.line.indent < block.line.indent
            ):
                break
            if other.index in self._row_blocks:
                return block.is_list_item and not other.is_list_item
        return False

    def _is_part_of_next_row(self, run: ClauseRun, block: TextBlock) -> bool:
        """Return whether the expression in `run` is one side of the first row after `block`."""
        following_blocks = self._candidate.blocks[block.index + 1 : block.index + 4]
        row = next((other for other in following_blocks if other.index in self._row_blocks), None)
        sides = {side for clause in (row.clauses if row else ()) if clause.node for side in clause.node.children}
        return all(clause.node in sides for clause in run.clauses)

    def _is_in_restatement_list(self, block: TextBlock) -> bool:
        """Return whether `block` is in a list that follows a row and a restatement phrase such as "Equivalently:"."""
        preceding_blocks = self._candidate.blocks[max(block.index - MAX_TERM_LIST_LENGTH, 0) : block.index + 1]
        preamble = next((other for other in reversed(preceding_blocks) if not other.is_list_item), block)
        return (
            preamble is not block
            and bool(RESTATEMENT_PHRASE.match(preamble.text))
            and any(index in self._row_blocks for index in range(preamble.index - 3, preamble.index))
        )

    def _mentions_variable(self, run: ClauseRun) -> bool:
        clauses = run.sentence.clauses if len(run.sentence.parts) < 12 else run.clauses
        names = (
            token.text.rstrip("0123456789")
            for clause in clauses
            for token in clause.tokens
            if token.kind is TokenKind.NAME
        )
        return any(
            name in self._variable_names or (len(name) <= 4 and name[:1] in self._variable_names) for name in names
        )

    def is_explanation(self, statement: Statement, row_key_sets: Sequence[set[SymbolKey]]) -> bool:
        """Return whether `statement` is an inline implication whose variables are all in one of `row_key_sets`."""
        if not isinstance(statement.body, Implication) or statement.role not in (
            StatementRole.INLINE,
            StatementRole.AMBIGUOUS,
        ):
            return False
        variables = self._symbols.variables.intersection(statement.body.find_keys())
        return any(variables <= keys for keys in row_key_sets)


def _is_equation_row(run: ClauseRun) -> bool:
    """Return whether `run` is an equation with an arithmetic left side, as opposed to the definition of a name."""
    kinds = [token.kind for token in takewhile(lambda token: token.text != "=", run.clauses[0].tokens)]
    return (
        len(kinds) < len(run.clauses[0].tokens)
        and (TokenKind.PLUS in kinds or TokenKind.MINUS in kinds or TokenKind.AGGREGATE in kinds)
        and not run.prefix_text.endswith("=")
    )
