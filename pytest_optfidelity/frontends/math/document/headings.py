"""Reads the title of each block, and the section that it introduces."""

import re
from functools import lru_cache

from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.lexer.tokens import LineMarker
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER

MAX_TITLE_WORD_COUNT = 9
MAX_PLAIN_TITLE_WORD_COUNT = 4
_TITLE_PREFIX = (
    r"(?:(?:step|stage|part) (?:\d+|§) \W* ?)?(?:(?:define|declare|identify|list|add|set|write|state|the|our) )*"
)
# The first matching pattern determines the kind.
_TITLE_PATTERNS = {
    SectionKind.COMMENTARY: r"(?!.*\b(?:constraints?|variables"
    r"|parameters)$)(?:.*\b(?:solutions?|optimum|optimal|verif\w*"
    r"|check\w*|interpretation|expla\w+|remarks?|notes?|comparison|compare|evaluat\w+|solving|solve|results?|why|answer"
    r"|output|analy\w+|insight|intuition|reasoning|derivation|discussion|conclusion|code|python|implementation"
    r"|model (?:type|class))\b|(?:minimum|maximum) (?:total|cost|profit)\b)",
    SectionKind.MODEL: r".*\b(?:final|complete|full|combined?|compact|summary|corrected"
    r"|revised|best|chosen|selected|together"
    r"|general|instan\w+|expanded|numeric\w*)\b(?!.*\b(?:constraint|objective|variable|data|stock|inventory|period))"
    r"|.*\b(?:candidate|formulation|model|attempt|approach|option|version|draft) (?:\d+|§|[a-c]|i+)(?: |$)"
    r"|.*\b(?:first|second|third|alternative) (?:formulation|model|attempt|draft)|.*\bwith the (?:given )?data",
    SectionKind.CONSTRAINTS: r".*\b(?:constraints?|subject to|restrictions?|domains?|bounds"
    r"|non-?negativity|integrality)\b|s\.t\.",
    # A heading over both parameters and variables is evidence for neither.
    SectionKind.NONE: r"(?=.*\b(?:parameters?|data|constants?|inputs?)\b)(?=.*\band\b).*\bvariables?\b",
    SectionKind.VARIABLES: r".*\b(?:variables?\b(?! (?:\w+ )?costs?\b)|decisions?|unknowns)\b",
    SectionKind.OBJECTIVE: r".*\b(?:objective|goal)\b",
    SectionKind.PARAMETERS: r".*\b(?:parameters?|data|sets?|indices|constants?|inputs?|given)\b",
}
_TITLE_REGEXES = {kind: re.compile(f"{_TITLE_PREFIX}(?:{pattern})") for kind, pattern in _TITLE_PATTERNS.items()}
MODEL_NOUN = re.compile(r"\b(?:model|formulation|form|lp|milp|ilp|program|candidate|attempt|draft)\b")
MODEL_TITLE = re.compile(r"(?:[\w-]+ ){0,3}(?:model|formulation|lp|milp|ilp|program)(?: \(.*)?")
# Among the constraints, only a title that consists of these words starts another section.
_SECTION_NAME = re.compile(
    rf"{_TITLE_PREFIX}(?:(?:problem|model|instance|numerical|numeric|input|given|decision|auxiliary"
    r"|additional|binary|integer|continuous|and|/|,) )*"
    r"(?:parameters?|data|sets?|indices|constants?|given|variables?|objective|goal)"
    r"(?: (?:and|/|,|parameters|data|sets|indices|function|values|definitions?|types))*"
)
_STEP_NUMBER = re.compile(r"(?:step |stage )?\d+")
_STEP_PREFIX = re.compile(r"^(?:step|stage|part) \d+ \W ")
_CONSTRAINTS_KEYWORD = re.compile(r"s\.t\.|subject to")
# Starts a line that adds an attribute to the variable above it.
_ATTRIBUTE_LINE = re.compile(r"(?:domain|bounds|type) : \w")
_OBJECTIVE_LINE = re.compile(
    r"m(?:ax|in)(?:imi[sz]e\b|(?: :)? §)|(?:we|the objective|the goal|our)\b[\w ]*\bm(?:ax|in)imi[sz]e\b"
)


def read_title(block: TextBlock, is_among_rows: bool) -> None:
    """Set `block.title` and `block.heading_kind`. `is_among_rows` is True after an objective or `subject to`."""
    sentence = block.sentences[0]
    if len(block.sentences) > 1 and _STEP_NUMBER.fullmatch(sentence.text):
        sentence = block.sentences[1]
    if sentence.text.startswith(FORMULA_PLACEHOLDER):
        return
    title = _STEP_PREFIX.sub("", sentence.text)
    title = keyword[0] if (keyword := _CONSTRAINTS_KEYWORD.match(title)) else title.partition(" :")[0]
    words = title.partition("(")[0].strip() or title
    is_unmarked = title == sentence.text and block.line.marker is not LineMarker.HEADING
    if is_unmarked and any(clause.is_comparison and not clause.is_parenthetical for clause in sentence.clauses):
        return
    max_word_count = MAX_PLAIN_TITLE_WORD_COUNT if is_unmarked and not block.line.starts_bold else MAX_TITLE_WORD_COUNT
    if words.startswith(FORMULA_PLACEHOLDER) or len(words.split()) > max_word_count:
        return
    is_marked = block.line.marker is LineMarker.HEADING or (block.line.starts_bold and not is_unmarked)
    if not is_marked and (is_unmarked or block.text.endswith(":")) and re.search(r"\b(?:is|are|be) \w", words):
        return
    block.title = title
    is_attribute = block.line.indent and not block.clauses and _ATTRIBUTE_LINE.match(block.text)
    kind = _classify_title(words)
    if not is_attribute and not (is_among_rows and _is_row_label(block, words, kind)):
        block.heading_kind = kind


@lru_cache(maxsize=1024)
def _classify_title(title: str) -> SectionKind | None:
    return next((kind for kind, regex in _TITLE_REGEXES.items() if regex.match(title)), None)


def _is_row_label(block: TextBlock, title: str, kind: SectionKind | None) -> bool:
    """Return whether `title`, in the constraints section, is a constraint label and not a section heading."""
    if kind in (SectionKind.PARAMETERS, SectionKind.VARIABLES, SectionKind.OBJECTIVE) and not _SECTION_NAME.fullmatch(
        title
    ):
        return True
    if block.is_heading or kind in (SectionKind.OBJECTIVE, SectionKind.CONSTRAINTS):
        return False
    return (
        block.is_list_item
        or block.line.indent > 0
        or any(clause.is_comparison for clause in block.sentences[0].clauses)
    )


def get_next_section(block: TextBlock, current_section: SectionKind) -> SectionKind:
    """Return the section that `block` and the blocks after it belong to."""
    if block.heading_kind is SectionKind.COMMENTARY:
        return (
            current_section if current_section is SectionKind.CONSTRAINTS or not block.is_heading else SectionKind.NONE
        )
    if block.heading_kind is not None:
        return block.heading_kind
    is_declaration_section = current_section in (SectionKind.VARIABLES, SectionKind.PARAMETERS)
    if MODEL_TITLE.fullmatch(block.title) or (is_declaration_section and _OBJECTIVE_LINE.match(block.text)):
        return SectionKind.NONE
    is_other_heading = block.line.marker is LineMarker.HEADING and current_section is not SectionKind.CONSTRAINTS
    return SectionKind.NONE if is_other_heading else current_section
