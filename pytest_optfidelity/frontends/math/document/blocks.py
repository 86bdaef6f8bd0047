"""A block is one logical line: a heading, a paragraph line, a list item, a table row or a row of display math."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.lexer.tokens import LIST_MARKERS, LineMarker, Token, TokenLine
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseRun, split_runs
from pytest_optfidelity.frontends.math.parser.sentences import Clause, Sentence
from pytest_optfidelity.frontends.math.parser.words import is_word
from pytest_optfidelity.ir.sparse_model import Source


class SectionKind(Enum):
    """The part of a model that a heading introduces. It is evidence for a symbol's role, and never removes a row."""

    NONE = auto()
    PARAMETERS = auto()
    VARIABLES = auto()
    OBJECTIVE = auto()
    CONSTRAINTS = auto()
    # The heading of a complete model, which can be one of several.
    MODEL = auto()
    # The heading of a solution, a check or a remark.
    COMMENTARY = auto()


@dataclass(eq=False)
class TextBlock:
    """A logical line with its sentences. `source` is its original text, and `line` has its tokens and markup."""

    index: int
    source: Source
    line: TokenLine
    sentences: list[Sentence]
    # True if a horizontal rule or solver code separates the block from the previous one.
    follows_rule: bool = False
    follows_code: bool = False
    # The words before the first colon, if they are few enough to be a heading or a label.
    title: str = ""
    heading_kind: SectionKind | None = None
    section: SectionKind = SectionKind.NONE
    # For a table row: its cells, and the index of the table's first row.
    cells: Sequence[Sentence] = ()
    table_index: int | None = None
    # Set once the extent of each model is known.
    is_outside_model: bool = False

    @cached_property
    def text(self) -> str:
        return " . ".join(sentence.text for sentence in self.sentences)

    @cached_property
    def clauses(self) -> list[Clause]:
        return [clause for sentence in self.sentences for clause in sentence.clauses]

    @cached_property
    def runs(self) -> list[ClauseRun]:
        return [run for sentence in self.sentences for run in split_runs(sentence)]

    @property
    def is_list_item(self) -> bool:
        return self.line.marker in LIST_MARKERS

    @cached_property
    def is_heading(self) -> bool:
        """Return whether the block is a Markdown heading or an unindented line that contains only a title."""
        if self.line.marker is LineMarker.HEADING:
            return True
        is_title_only = (
            bool(self.title) and self.text.rstrip(" :").endswith(self.title) and not self.line.is_display_math
        )
        is_section_number = self.line.marker is LineMarker.NUMBER and self.line.marker_text.startswith("**")
        return is_title_only and not self.line.indent and (not self.is_list_item or is_section_number)

    @property
    def is_paragraph(self) -> bool:
        """Return whether the block is prose outside any list, table and display math."""
        is_plain = self.line.marker is LineMarker.NONE and not self.line.indent and not self.line.is_display_math
        first = self.sentences[0].parts[0]
        is_formula = isinstance(first, Clause) and first.is_comparison and len(self.sentences) == 1
        return (
            is_plain
            and not is_formula
            and any(is_word(part) for part in self.sentences[0].parts[:3] if isinstance(part, Token))
        )

    def make_error[T: UnreadableAnswer](self, cause: str, error_type: type[T]) -> T:
        return error_type(cause, self.source.line, self.source.text)
