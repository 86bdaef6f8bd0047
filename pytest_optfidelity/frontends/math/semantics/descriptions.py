"""Collects the description of each symbol from the answer's prose."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.lexer.tokens import Token, TokenKind
from pytest_optfidelity.frontends.math.parser.clause_groups import split_groups
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.nodes import (
    Comparison,
    Dots,
    IndexName,
    ListLiteral,
    Multiply,
    Node,
    NumberSet,
    Range,
    Reciprocal,
    Reference,
    SetOperation,
    TupleLiteral,
    get_brackets,
    get_literal_member,
    get_relations,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import find_free_indices
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER, Clause, Sentence
from pytest_optfidelity.ir.symbolic_model import SymbolKey
from pytest_optfidelity.ir.word_similarity import extract_concepts

# Precedes each index in a description.
INDEX_PREFIX = "@"
_SEGMENT_DELIMITERS = frozenset([",", ";", "and", "|", ":", "where"])
_DEFINING_SUFFIX = re.compile(
    r"[:=—(|]|-> |(?:is|are|be|denotes?|represents?|equals?|indicates?|as|the|its|for the|for its|that)\b"
)
_DEFINING_PREFIXES = frozenset(["let", "define", "write", "by", "variable", "var", "as", "with"])
_NOUN = re.compile(r"(?!before|after|than|from|with|times|plus|minus|exceed|equal|between|over|into)[a-z]{4,}")
# "Route j" and "j denotes a route" describe j. "1 if g is on in hour t" does not describe g.
_NOUN_BEFORE_INDEX = re.compile(r"([a-z]{3,}) +\(? ?(?:index(?:ed by)? )?@(\w+)")
_NOUN_AFTER_INDEX = re.compile(
    r"(?<!if )(?<!when )(?<!whether )@(\w+) +(?:(?:index(?:es)?|denotes?|represents?"
    r"|be|is|are|[:=—(,])\s+)+((?:[a-z]+ ?){1,5})"
)
_LOWER_UPPER_NOUN = re.compile(r"\b(?:bounds|limits|range|window)\b")
_START_END_NOUN = re.compile(r"\b(?:period|interval)\b")
_EXPLANATION_PREFIX = re.compile(r"\W*(?:where|here|let|with)\b")
_ELIDED_INDEX = IndexName("#0")
MAX_PREFIX_SEGMENT_COUNT = 20


@dataclass(frozen=True, eq=False, slots=True)
class SymbolDescription:
    """The description of one symbol. Its texts are lowercase, with `INDEX_PREFIX` before each index."""

    reference: Reference
    text: str
    # The description of all the symbols that are listed together with this one.
    shared_text: str
    is_definition: bool
    block: TextBlock
    # The clause that contains `reference`, and the words of its sentence before that clause.
    clause: Node
    prefix_text: str
    # List literals and number sets in the description: the symbol's values or its domain.
    collections: Sequence[Node] = ()
    # `block.section`, unless an entry of a variable is described as data.
    section: SectionKind = SectionKind.NONE

    @property
    def key(self) -> SymbolKey:
        return self.reference.key

    @property
    def is_descriptive(self) -> bool:
        """Return whether this mention defines the symbol, as opposed to labelling a constraint or being commentary."""
        is_comparison = isinstance(self.clause, Comparison)
        if self.section not in (SectionKind.CONSTRAINTS, SectionKind.COMMENTARY):
            return not is_comparison or not self.clause.children[-1].find_keys() or self.is_definition
        is_value = get_relations(self.clause) == ("=",)
        is_explanation = _EXPLANATION_PREFIX.match(self.prefix_text) or not self.prefix_text.strip()
        is_equated = self.shared_text.lstrip(" (").startswith("=") or "( =" in self.shared_text
        return self.is_definition and (is_value or (not is_comparison and bool(is_explanation or is_equated)))


@dataclass
class Glossary:
    descriptions: list[SymbolDescription] = field(default_factory=list)
    # The concepts that each index occurs with, such as `route` for "route j".
    index_nouns: defaultdict[str, list[frozenset[str]]] = field(default_factory=lambda: defaultdict(list))

    def select_definitions(self, block_range: range) -> dict[SymbolKey, SymbolDescription]:
        """Return the best description of each symbol for the model that occupies `block_range`."""

        def compute_rank(description: SymbolDescription) -> tuple[bool, bool, bool, int]:
            is_listed = description.section in (SectionKind.PARAMETERS, SectionKind.VARIABLES)
            return (
                description.is_definition,
                is_listed and description.block.index in block_range,
                is_listed,
                -description.block.index,
            )

        usable = [
            description
            for description in self.descriptions
            if description.is_descriptive and extract_concepts(description.text)
        ]
        usable.reverse()  # the earliest description wins a tie
        return {description.key: description for description in sorted(usable, key=compute_rank)}


@dataclass
class _Segment:
    """The part of a sentence between two delimiters, split at its first symbol."""

    delimiter: str
    words_before: list[str] = field(default_factory=list)
    words_after: list[str] = field(default_factory=list)
    clause: Node = field(default_factory=Dots)
    references: list[Reference] = field(default_factory=list)
    collections: list[Node] = field(default_factory=list)


def build_glossary(blocks: Iterable[TextBlock], resolver: NameResolver) -> Glossary:
    glossary = Glossary()
    for block in blocks:
        quantifier_clauses = {
            clause
            for run in block.runs
            if resolver.index_names
            for group in split_groups(run, resolver.index_names)
            for clause in group.quantifier
        }
        for sentence in block.sentences:
            if sentence.clauses and len(sentence.parts) > len(sentence.clauses):
                segments = _split_segments(sentence, resolver, quantifier_clauses)
                glossary.descriptions += _iter_descriptions(segments, block)
                if resolver.index_names:
                    _record_index_nouns(segments, glossary)
    return glossary


def _split_segments(
    sentence: Sentence, resolver: NameResolver, quantifier_clauses: Collection[Clause]
) -> list[_Segment]:
    segments = [_Segment("")]
    depth = 0
    for part in sentence.parts:
        segment = segments[-1]
        words = segment.words_after if segment.references else segment.words_before
        if isinstance(part, Token):
            text = part.text.lower()
            depth += (text == "(") - (text == ")")
            links_description = (
                text in (":", "|") and segment.references and not segment.words_after and not segment.words_before
            )
            continues_list = text in ("and", ",", "/") and len(segment.references) > 1
            if continues_list or (text in _SEGMENT_DELIMITERS and not links_description and depth <= 0):
                segments.append(_Segment(text))
            else:
                words.append(INDEX_PREFIX + part.text if part.text in resolver.index_names and words else text)
            continue
        tree = resolver.try_resolve_clause(part)
        is_condition = (part.is_parenthetical and part.is_comparison and "if" in words) or (
            get_relations(tree) == (">",) and sentence.part_texts[0] == "for"
        )
        references = (
            _get_described_references(tree) if tree and part not in quantifier_clauses and not is_condition else []
        )
        if isinstance(tree, Dots) and not words and len(segments) > 1 and segments[-2].references:
            first = segments[-2].references[0]  # `x_1, ..., x_n` describes every entry of `x`
            segments[-2].references = [first.replace_children([_ELIDED_INDEX] * len(first.children))]
            segments.pop()
            continue
        follows_noun = references and segment.references and words and _NOUN.fullmatch(words[-1]) and depth <= 0
        if follows_noun and (
            any(reference.children for reference in references) or not _is_entity_name(segment, references)
        ):
            segment = _Segment("", words[-1:])  # the `V` of "m bins of capacity V"
            segments.append(segment)
        if tree and references and not segment.references:
            segment.clause, segment.references = tree, references
            continue
        if tree and _is_collection(tree, words):
            segment.collections.append(tree)
        words += _get_clause_words(part, tree)
    return segments


def _is_entity_name(segment: _Segment, references: Sequence[Reference]) -> bool:
    """Return whether the first of `references` repeats a name or subscript of a symbol in `segment`.

    An example is `X` in "x: units of product X".
    """
    described_names = {text.lower() for reference in segment.references for text in re.split("_", reference.key.name)}
    return references[0].key.name.lower() in described_names


def _is_collection(tree: Node, preceding_words: Sequence[str]) -> bool:
    """Return whether `tree` is a standalone list or set in a description."""
    last_word = preceding_words[-1] if preceding_words else "|"
    is_separate = last_word in ("|", "=", ":", "(", "—", "in")
    if isinstance(tree, SetOperation):
        return is_separate or last_word in ("i.e.", ",")
    if get_brackets(tree) == "{}" and len(tree.children) > 1 and None not in map(get_literal_member, tree.children):
        return is_separate or len(tree.children) > 2
    if isinstance(tree, Range) and "set" in preceding_words:
        return True
    has_symbols = any(isinstance(node, Reference | IndexName) for node in tree.walk_tree())
    return (
        is_separate
        and isinstance(tree, ListLiteral | TupleLiteral | NumberSet | Range)
        and (not has_symbols or last_word == "in")
    )


def _get_described_references(tree: Node) -> list[Reference]:
    items: Sequence[Node] = [tree]
    match tree:
        case Multiply((Reference() as first, Reciprocal((second,)))):  # `E / L`
            items = [first, second]
        case ListLiteral(_, "[]") | TupleLiteral():
            items = tree.children
        case Comparison(operands, relations):
            items = [operands[len(operands) == 3 and "=" not in relations]]
    references = [item for item in items if isinstance(item, Reference)]
    return references if len(references) == len(items) else []


def _get_clause_words(clause: Clause, tree: Node | None) -> list[str]:
    subject = tree.children[0] if isinstance(tree, Comparison) else tree
    if isinstance(subject, IndexName | TupleLiteral) and (index_names := find_free_indices(subject)):
        is_distinct = get_relations(tree)[:1] in (("!=",), ("<",), (">",)) and isinstance(
            tree and tree.children[1], IndexName
        )
        return [INDEX_PREFIX + name for name in index_names] + ["≠"] * is_distinct
    is_short = len(clause.tokens) <= 3 or all(token.kind is not TokenKind.NAME for token in clause.tokens)
    return ["".join(token.text for token in clause.tokens) if is_short else FORMULA_PLACEHOLDER]


def _iter_descriptions(segments: Sequence[_Segment], block: TextBlock) -> Iterator[SymbolDescription]:
    section = SectionKind.COMMENTARY if block.is_outside_model else block.section
    consumed_end = start = 0
    while start < len(segments):
        if not segments[start].references:
            start += 1
            continue
        end = start + 1
        while end < len(segments) and _continues_symbol_list(segments[end - 1], segments[end]):
            end += 1
        first, last = segments[start], segments[end - 1]
        phrases, stop = _get_description_phrases(segments, consumed_end, start, end)
        shared_text = " , ".join(" ".join(phrase) for phrase in phrases if phrase).replace(" - ", "-")
        has_defining_prefix = (
            not first.words_before or first.words_before[-1] in _DEFINING_PREFIXES or first.delimiter in (":", "|")
        )
        is_definition = bool(shared_text) and (
            has_defining_prefix or bool(_DEFINING_SUFFIX.match(" ".join(last.words_after)))
        )
        earlier_segments = segments[max(start - MAX_PREFIX_SEGMENT_COUNT, 0) : start + 1]
        prefix_text = " ".join(
            word for segment in earlier_segments for word in (segment.delimiter, *segment.words_before)
        )
        collections = [tree for segment in segments[start:stop] for tree in segment.collections]
        listed = [(reference, segment.clause) for segment in segments[start:end] for reference in segment.references]
        texts = [shared_text] * len(listed)
        if len(listed) > 1 and not any(_ELIDED_INDEX in reference.children for reference, _ in listed):
            texts = _distribute_phrases(phrases, len(listed), shared_text, get_brackets(first.clause) == "[]")
        for (reference, clause), text in zip(listed, texts, strict=True):
            yield SymbolDescription(
                reference, text, shared_text, is_definition, block, clause, prefix_text, collections, section
            )
        consumed_end = start = stop


def _get_description_phrases(
    segments: Sequence[_Segment], consumed_end: int, start: int, end: int
) -> tuple[list[list[str]], int]:
    """Return the phrases that describe the symbols of `segments[start:end]`, and the index after them.

    The segments before `consumed_end` already describe other symbols.
    """
    first, last = segments[start], segments[end - 1]
    is_bare_formula = isinstance(last.clause, Comparison) and not last.words_after
    stop = next(
        (
            index
            for index in range(end, len(segments))
            if segments[index].references
            or (is_bare_formula and segments[index].delimiter == ";" and segments[index].words_before[:1] != ["0"])
        ),
        len(segments),
    )
    phrases = [first.words_before + last.words_after] + [segment.words_before for segment in segments[end:stop]]
    if not first.words_before and not any(phrases) and start > consumed_end:
        return [segments[start - 1].words_before], stop  # `Capacity: C`
    if (
        not first.words_before
        and not last.words_after
        and first.delimiter == ","
        and start
        and not segments[start - 1].references
    ):
        return [
            segments[start - 1].words_before + [word for phrase in phrases for word in phrase]
        ], stop  # "the vans, x, ..."
    if first.words_before and not last.words_after and end > start + 1:
        return [
            segment.words_before for segment in segments[consumed_end : start + 1]
        ], stop  # "early and late times E, L"
    if first.words_before and not last.words_after and stop < len(segments) and segments[stop].words_before:
        return phrases[:1], end
    return phrases, stop


def _continues_symbol_list(previous: _Segment, segment: _Segment) -> bool:
    """Return whether `segment` and `previous` list symbols with one shared domain, as in `x >= 0, y >= 0`."""
    if not segment.references or segment.words_before or previous.words_after or segment.delimiter not in (",", "and"):
        return False
    if not isinstance(previous.clause, Comparison):
        return not previous.words_before or bool(segment.words_after) or not isinstance(segment.clause, Comparison)
    return (previous.clause.relations, previous.clause.children[1:]) == (
        get_relations(segment.clause),
        segment.clause.children[1:],
    )


def _distribute_phrases(phrases: list[list[str]], symbol_count: int, shared_text: str, is_interval: bool) -> list[str]:
    """Return one description for each of `symbol_count` listed symbols, distributing the coordinated `phrases`."""
    phrases = [phrase for phrase in phrases if extract_concepts(" ".join(phrase)) or re.search(r"\d", " ".join(phrase))]
    if symbol_count == 2 > len(phrases) and _LOWER_UPPER_NOUN.search(shared_text):
        return [f"lower {shared_text}", f"upper {shared_text}"]
    if symbol_count == 2 > len(phrases) and (is_interval or _START_END_NOUN.search(shared_text)):
        return [f"start {shared_text}", f"end {shared_text}"]
    if len(phrases) < symbol_count:
        return [shared_text] * symbol_count
    phrases = phrases[:symbol_count]
    first_size, last_size = (len(extract_concepts(" ".join(phrase))) for phrase in (phrases[0], phrases[-1]))
    common_prefix = phrases[0][:-1] if last_size == 1 < first_size else []
    common_suffix = []
    if first_size == 1 < last_size:
        common_suffix = phrases[-1][
            1 + next((index for index, word in enumerate(phrases[-1]) if extract_concepts(word)), 0) :
        ]
    return [
        " ".join(common_prefix * (index > 0) + phrase + common_suffix * (index < symbol_count - 1))
        for index, phrase in enumerate(phrases)
    ]


def _record_index_nouns(segments: Sequence[_Segment], glossary: Glossary) -> None:
    words = [
        word
        for segment in segments
        for word in (segment.delimiter, *segment.words_before, FORMULA_PLACEHOLDER, *segment.words_after)
    ]
    text = re.sub(r"(?<=@\w)(?: §? ?, (?:[\d.]+|\w))+(?= )|§ ", " ", " ".join(words))
    for noun, index_name in _NOUN_BEFORE_INDEX.findall(text):
        glossary.index_nouns[index_name].append(extract_concepts(noun))
    for index_name, phrase in _NOUN_AFTER_INDEX.findall(text):
        glossary.index_nouns[index_name].append(extract_concepts(phrase))
