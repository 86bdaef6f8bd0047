"""Matches an answer's parameters to external tables by name, description and shape."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.data_sources.data_table import DataTable
from pytest_optfidelity.frontends.math.semantics.data_sources.implied_descriptions import (
    LOWER_BOUND_TEXT,
    UPPER_BOUND_TEXT,
)
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.symbolic_model import Index, SymbolKey
from pytest_optfidelity.ir.word_similarity import are_contradictory, extract_concepts, normalize_name

NAME_SCORE, COMMENT_SYMBOL_SCORE, MIN_DESCRIPTION_SCORE, SHAPE_SCORE = 100.0, 50.0, 1.0, 0.01
MIN_ABBREVIATION_LENGTH = 3


@dataclass(frozen=True, eq=False)
class TableMatch:
    """A candidate binding of `key` to `table`. `entries` are the table's values, indexed by the answer's members."""

    key: SymbolKey
    table: DataTable
    entries: dict[Index, float]
    label_maps: Sequence[Mapping[Member, Member]]
    score: float


def score_table(key: SymbolKey, candidate: CandidateModel, table: DataTable, ignored_concepts: frozenset[str]) -> float:
    """Score the evidence that `table` is the data of `key`. Return 0 if their descriptions are contradictory."""
    if table.name == key.name or (len(key.name) > 2 and normalize_name(table.name) == normalize_name(key.name)):
        return NAME_SCORE
    if table.is_matched_by_name_only:
        return 0
    symbol = re.escape(key.name)
    if re.search(rf"(?<!\w){symbol}(?:_\{{?\w|\[)" if key.arity else rf"\({symbol}\)", table.comment):
        return COMMENT_SYMBOL_SCORE
    concepts, name_concepts = candidate.get_concepts(key), extract_concepts(table.name)
    if are_contradictory(concepts, name_concepts):
        return 0
    name_overlap = {concept for concept in name_concepts if any(_is_abbreviation(concept, other) for other in concepts)}
    comment_overlap = (extract_concepts(table.comment) & concepts) - name_overlap - ignored_concepts
    if not key.arity and candidate.get_description(key) in (LOWER_BOUND_TEXT, UPPER_BOUND_TEXT):
        return MIN_DESCRIPTION_SCORE * _is_bound_name(table.name, key, concepts)
    is_same_letter = table.name.lower() == key.name.lower()
    if not key.arity:
        name_overlap |= name_concepts & extract_concepts("required") if "min" in concepts and name_overlap else set()
        # A script has many scalars, so every word of the name must match.
        return len(name_overlap) + len(comment_overlap) / 10 if name_concepts and name_overlap == name_concepts else 0
    if concepts <= ignored_concepts:  # in "demand d_i", the only word is also the noun of the index
        ignored_concepts = frozenset()
    name_score = len(name_overlap - ignored_concepts) * (1 + (name_overlap == name_concepts))
    return SHAPE_SCORE + name_score + len(comment_overlap) / 4 + is_same_letter


def is_named_by_concepts(table: DataTable, concepts: frozenset[str]) -> bool:
    """Return whether every word in the name of `table` is one of `concepts`, or abbreviates one."""
    name_concepts = extract_concepts(table.name)
    return bool(name_concepts) and all(
        any(_is_abbreviation(name, other) for other in concepts) for name in name_concepts
    )


def _is_bound_name(name: str, key: SymbolKey, concepts: frozenset[str]) -> bool:
    """Return whether `name` consists of the subscript of `key` and min or max words in `concepts`, as `x_lb` does."""
    subscript = key.name.partition("_")[2].lower()
    words = name.lower().split("_")
    other_concepts = extract_concepts(" ".join(word for word in words if word != subscript))
    return subscript in words and bool(other_concepts & extract_concepts("min max")) and other_concepts <= concepts


def _is_abbreviation(first: str, second: str) -> bool:
    shorter, longer = sorted((first, second), key=len)
    return shorter == longer or (len(shorter) >= MIN_ABBREVIATION_LENGTH and longer.startswith(shorter))


def select_matches(matches: Sequence[TableMatch]) -> list[TableMatch]:
    """Return the matches in which the symbol and the table are each other's strictly best choice.

    Tables with the same values count as one. A match by shape alone must be the only one for its symbol and its table.
    """
    selected: list[TableMatch] = []
    for match in sorted(matches, key=lambda match: -match.score):
        if any(
            other.key == match.key or (other.table is match.table and match.score < NAME_SCORE) for other in selected
        ):
            continue
        conflicting_matches = [
            other
            for other in matches
            if (other.key == match.key and not _has_same_values(other, match))
            or (other.table is match.table and other.key != match.key)
        ]
        if match.score > SHAPE_SCORE:
            conflicting_matches = [
                other
                for other in conflicting_matches
                if not any(other.key == accepted.key or other.table is accepted.table for accepted in selected)
            ]
        if all(other.score < match.score for other in conflicting_matches):
            selected.append(match)
    return selected


def _has_same_values(first: TableMatch, second: TableMatch) -> bool:
    """Return whether `first` and `second` have equal nonzero entries, ignoring the diagonal of a matrix."""
    first_entries, second_entries = (
        {index: value for index, value in match.entries.items() if value and (len(index) != 2 or index[0] != index[1])}
        for match in (first, second)
    )
    return first_entries == second_entries
