"""Matches the answer's variables with the reference's by name, description and indices."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from pytest_optfidelity.ir.arrays import Ints, Member
from pytest_optfidelity.ir.sparse_model import Column, Model
from pytest_optfidelity.ir.word_similarity import compute_similarity, extract_concepts

# The similarity required of descriptions that share no word with the name.
MIN_SIMILARITY = 0.6
# The margin by which a match must exceed every competing match.
MIN_SIMILARITY_MARGIN = 0.1
MAX_COMPARED_NAME_COUNT = 300


@dataclass(frozen=True, eq=False)
class VariableFamily:
    """A declared variable and its columns."""

    column_indices: Ints
    columns: Sequence[Column]

    @property
    def first_column(self) -> Column:
        return self.columns[0]

    @cached_property
    def concepts(self) -> frozenset[str]:
        return frozenset.intersection(*map(extract_concepts, {f"{c.family} {c.description}" for c in self.columns}))

    @cached_property
    def axes(self) -> list[list[Member]]:
        return [list(dict.fromkeys(axis)) for axis in zip(*(column.index for column in self.columns), strict=True)]


def group_families(model: Model) -> list[VariableFamily]:
    members: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for number, column in enumerate(model.columns):
        if not column.is_generated:
            members[column.family, len(column.index)].append(number)
    return [VariableFamily(np.array(numbers), [model.columns[n] for n in numbers]) for numbers in members.values()]


def has_descriptive_names(model: Model) -> bool:
    """Return whether any column of `model` has a description or a descriptive name, unlike `x[1]` and `v17`."""
    return not model.is_from_linear_file or bool(re.search(r"[^\W\d_]{3}", "\n".join(model.names)))


def match_descriptions(
    reference: Sequence[tuple[frozenset[str], frozenset[str]]], answer: Sequence[frozenset[str]]
) -> dict[int, int]:
    """Map each `answer` concept set to the `reference` entry (name, all concepts) that it matches unambiguously."""
    if not reference or not answer or max(len(reference), len(answer)) > MAX_COMPARED_NAME_COUNT:
        return {}
    frequencies = Counter(word for _, words in reference for word in words)
    scores = np.array(
        [[compute_similarity(words, reference_index) for _, reference_index in reference] for words in answer]
    )
    matches = {}
    for answer_index, reference_index in enumerate(scores.argmax(axis=1).tolist()):
        (name, words), best = reference[reference_index], scores[answer_index, reference_index]
        row_scores, column_scores = scores[answer_index].tolist(), scores[:, reference_index].tolist()
        competing_scores = [
            0,
            *row_scores[:reference_index],
            *row_scores[reference_index + 1 :],
            *column_scores[:answer_index],
            *column_scores[answer_index + 1 :],
        ]
        distinctive = {
            word for word in words & answer[answer_index] if frequencies[word] < len(reference) or len(reference) == 1
        }
        if (
            best - max(competing_scores) >= MIN_SIMILARITY_MARGIN
            and distinctive
            and (distinctive & name or best >= MIN_SIMILARITY)
        ):
            matches[answer_index] = reference_index
    return matches


def match_families_by_name(
    reference: Sequence[VariableFamily], answer: Sequence[VariableFamily]
) -> dict[VariableFamily, VariableFamily]:
    """Match the indexed variables of `reference` and `answer` by concepts. `match_columns_by_name` matches scalars."""
    reference_families, answer_families = (
        [family for family in side if family.first_column.index] for side in (reference, answer)
    )
    matches = match_descriptions(
        [(extract_concepts(f.first_column.family), f.concepts) for f in reference_families],
        [f.concepts for f in answer_families],
    )
    pairs = {
        answer_families[answer_item]: reference_families[reference_item]
        for answer_item, reference_item in matches.items()
    }
    pairs = {
        answer_item: reference_item
        for answer_item, reference_item in pairs.items()
        if _have_compatible_indices(answer_item, reference_item)
    }
    unpaired = [family for family in answer_families if family not in pairs]
    return {
        answer_item: reference_item
        for answer_item, reference_item in pairs.items()
        if not any(_is_competing_match(item, answer_item, reference_item) for item in unpaired)
    }


def _is_competing_match(family: VariableFamily, chosen: VariableFamily, reference: VariableFamily) -> bool:
    """Return whether the name of `family` matches `reference` at least as closely as the name of `chosen`."""
    name = extract_concepts(reference.first_column.family)
    has_same_sets = any(chosen.first_column.sets) and family.first_column.sets == chosen.first_column.sets
    return (
        has_same_sets
        and bool(name)
        and name <= family.concepts
        and chosen.first_column.family != reference.first_column.family
    )


def _have_compatible_indices(answer: VariableFamily, reference: VariableFamily) -> bool:
    sets = Counter(filter(None, answer.first_column.sets))
    is_typed = not any(reference.first_column.sets) or sets <= Counter(reference.first_column.sets)
    return is_typed and (
        len(answer.column_indices) == len(reference.column_indices)
        or next(iterate_index_mappings(answer, reference), None) is not None
    )


def match_columns_by_name(reference: Model, answer: Model) -> dict[int, int]:
    """Match the columns of `reference` and `answer` by identical descriptive name, then by description or label."""
    numbers = {name: number for number, name in enumerate(reference.names) if re.search(r"[^\W\d_]{3}", name)}
    same = {number: numbers[name] for number, name in enumerate(answer.names) if name in numbers}
    same = {
        answer_columns: reference_columns
        for answer_columns, reference_columns in same.items()
        if _is_descriptive_name(reference.columns[reference_columns], answer.columns[answer_columns])
    }
    if max(reference.column_count, answer.column_count) > MAX_COMPARED_NAME_COUNT:
        return same
    reference_columns = [
        n
        for n in range(reference.column_count)
        if _is_matched_individually(reference.columns[n]) and n not in same.values()
    ]
    answer_columns = [
        n
        for n in range(answer.column_count)
        if _is_matched_individually(answer.columns[n], answer=True) and n not in same
    ]
    descriptions = [
        (_extract_column_concepts(column, ""), _extract_column_concepts(column, column.description))
        for column in (reference.columns[n] for n in reference_columns)
    ]
    matches = match_descriptions(
        descriptions,
        [_extract_column_concepts(answer.columns[n], answer.columns[n].description) for n in answer_columns],
    )
    return same | {
        answer_columns[answer_item]: reference_columns[reference_item]
        for answer_item, reference_item in matches.items()
    }


def _is_descriptive_name(reference: Column, answer: Column) -> bool:
    """Return whether an identical name suffices to match `reference` and `answer`.

    Numeric indices may differ in base.
    """
    is_word = not reference.is_generated and bool(_extract_column_concepts(reference, ""))
    return is_word and all(isinstance(member, str) for member in (*reference.index, *answer.index))


def _is_matched_individually(column: Column, answer: bool = False) -> bool:
    if column.is_generated or (answer and any(column.sets)):
        return False
    return answer or all(isinstance(member, str) for member in column.index)


def _extract_column_concepts(column: Column, description: str) -> frozenset[str]:
    return extract_concepts(
        " ".join([column.family, description, *(member for member in column.index if isinstance(member, str))])
    )


def iterate_index_mappings(answer: VariableFamily, reference: VariableFamily) -> Iterator[Ints]:
    """Yield each index mapping from `answer` to `reference`, as an array of reference column indices or -1."""
    arity = len(reference.axes)
    indices = [column.index for column in answer.columns]
    sets = answer.first_column.sets or (None,) * len(answer.axes)
    if len(answer.axes) == 1 < arity:
        digits = [str(index[0]).zfill(arity) for index in indices]  # x12
        indices, sets = [tuple(int(c) if c.isdigit() else c for c in item) for item in digits], (None,) * arity
    if not arity or any(len(index) != arity for index in indices):
        return
    axes = [list(dict.fromkeys(axis)) for axis in zip(*indices, strict=True)]
    numbers = {
        column.index: int(number) for number, column in zip(reference.column_indices, reference.columns, strict=True)
    }
    for order in permutations(range(arity)):
        reference_sets = reference.first_column.sets or (None,) * arity
        if any(
            sets[answer_position] and reference_sets[position] and sets[answer_position] != reference_sets[position]
            for position, answer_position in enumerate(order)
        ):
            continue
        maps = [
            _map_axis(axes[answer_position], reference.axes[position], bool(sets[answer_position]))
            for position, answer_position in enumerate(order)
        ]
        if all(maps):
            mappings = [
                numbers.get(tuple(m.get(index[position], "") for m, position in zip(maps, order, strict=True)), -1)
                for index in indices
            ]
            if max(mappings) >= 0:
                yield np.array(mappings)


def _map_axis(
    answer_axis: Sequence[Member], reference_axis: Sequence[Member], is_labeled: bool
) -> dict[Member, Member]:
    members_by_text = {str(member).lower(): member for member in reference_axis}
    same = {
        member: members_by_text[str(member).lower()] for member in answer_axis if str(member).lower() in members_by_text
    }
    initials = {
        member: [t for s, t in members_by_text.items() if s.startswith(str(member).lower())] for member in answer_axis
    }
    if all(isinstance(member, str) and len(matches) == 1 for member, matches in initials.items()) and not is_labeled:
        return {member: matches[0] for member, matches in initials.items()}
    if is_labeled or (len(same) == len(answer_axis) == len(reference_axis)):
        return same
    if len(answer_axis) != len(reference_axis):
        return (
            same
            if abs(len(answer_axis) - len(reference_axis)) == 1
            and len(same) == min(len(answer_axis), len(reference_axis))
            else {}
        )
    # For another index origin, or labels such as T1 and T2, map in sorted order.
    ordered = [
        sorted(axis, key=_compute_natural_sort_key) if isinstance(axis[0], int) or axis is answer_axis else axis
        for axis in (answer_axis, reference_axis)
    ]
    return dict(zip(*ordered, strict=True))


def _compute_natural_sort_key(member: Member) -> tuple[int, str]:
    digits = re.search(r"\d+", str(member))
    return (int(digits[0]), "") if digits else (0, str(member) if len(str(member)) == 1 else "")
