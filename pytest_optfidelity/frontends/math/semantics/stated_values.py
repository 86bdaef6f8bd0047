"""Collects the values and the formulas that an answer gives for its own symbols."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.models import WrittenModel
from pytest_optfidelity.frontends.math.document.placement import EXAMPLE_PREFIX
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.parser.name_resolution import NameResolver
from pytest_optfidelity.frontends.math.parser.nodes import (
    Cases,
    Comparison,
    Conjunction,
    Implication,
    IndexName,
    ListLiteral,
    Loop,
    Node,
    Number,
    Power,
    ProseFilter,
    Range,
    Reference,
    SetOperation,
    TupleLiteral,
    evaluate_constant,
    find_numbers,
    get_brackets,
    get_literal_member,
    make_comparison,
)
from pytest_optfidelity.frontends.math.semantics.descriptions import Glossary, SymbolDescription
from pytest_optfidelity.frontends.math.semantics.symbol_tables import iter_table_values
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.assumption import Assumption
from pytest_optfidelity.ir.symbolic_model import Index, SymbolKey

# A value with a unit, as in "the budget (40 euros)". "Nodes (1 is the depot)" does not match.
_DESCRIBED_VALUE = re.compile(
    r"[(=:|—,] ?(?:= |e\.g\. ,? ?)?(\d+(?:\.\d+)?)(?! (?:is|the|being|as|for|denotes"
    r"|if)\b)(?:m[23]?)?(?: [a-z]+){0,2}(?: (?:/|per) ?[a-z§]\w*(?: [a-z]+)?){0,2} ?(?:[)|]|$|(?= , [a-z]))"
)
_DESCRIBED_NODE = re.compile(r"\b(?:source|sink|depot|origin|destination)\b[^@\d]*[(,:] [a-z ]*(\d+)")
# Words after `c_ij = 0` that restrict the value to some entries, as in "arcs with c_ij = 0 are absent".
_DEFAULT_VALUE_SUFFIX = re.compile(
    r"\W*(?:for (?:\w+ )*(?:other|remaining|rest)|if|when|elsewhere|otherwise)"
    r"|(?:are|is|have|has|do|does|means?|indicates?)\b"
)
_CONTINUATION_SUFFIX = re.compile(r"\W*(?:etc|and so on)\b")
type NestedList = list[float] | list[NestedList]


class FormulaDefinition(NamedTuple):
    indices: tuple[str, ...]
    body: Node


@dataclass
class StatedValues:
    entries: dict[SymbolKey, dict[Index, float]] = field(default_factory=dict)
    # Positional values. Their members are known only once their sets are.
    arrays: dict[SymbolKey, NestedList] = field(default_factory=dict)
    # In order of preference: `M = sum(d) = 120` gives two.
    formulas: dict[SymbolKey, list[FormulaDefinition]] = field(default_factory=dict)
    # The value of each entry that is not listed, as in "0 for all others".
    defaults: dict[SymbolKey, float] = field(default_factory=dict)
    # Symbols whose values occur only outside the model, usually in its solution.
    commentary_keys: set[SymbolKey] = field(default_factory=set)
    # Symbols whose entries are introduced by "for example", or followed by "etc."
    example_keys: set[SymbolKey] = field(default_factory=set)

    # The remaining fields come from external data: the members of sets, the set that each sparse variable exists on,
    # and the member that each lowercase label denotes.
    sets: dict[SymbolKey, tuple[Any, ...]] = field(default_factory=dict)
    supports: dict[SymbolKey, SymbolKey] = field(default_factory=dict)
    labels: dict[str, Member] = field(default_factory=dict)
    assumptions: list[Assumption] = field(default_factory=list)

    def has_numbers(self, key: SymbolKey) -> bool:
        return key in self.entries or key in self.arrays


def collect_stated_values(
    statements: Iterable[Statement],
    model: WrittenModel,
    blocks: Sequence[TextBlock],
    glossary: Glossary,
    resolver: NameResolver,
) -> StatedValues:
    values = StatedValues()
    objective_index = model.objectives[0].block.index

    def is_commentary(statement: Statement) -> bool:
        is_after_objective = (
            statement.block.index > objective_index and statement.block.section is not SectionKind.PARAMETERS
        )
        return is_after_objective and not statement.is_certain

    equations = [
        statement
        for statement in map(_convert_conditional_equation, statements)
        if statement.relations and set(statement.relations) <= {"=", "approx"}
    ]
    for statement in sorted(
        equations, key=lambda equation: (is_commentary(equation), equation.block.index not in model.block_range)
    ):
        assert statement.body is not None
        subject_keys = statement.body.children[0].find_keys()
        new_keys = {key for key in subject_keys if not values.has_numbers(key)}
        if not _read_default_value(statement, values) and statement.role is not StatementRole.MEANING:
            conditions = [node for node in statement.quantifier if not isinstance(node, Loop | ProseFilter)]
            _read_equation(statement.body.children, conditions, values)
        if (run := statement.run) and (
            EXAMPLE_PREFIX.search(run.prefix_text) or _CONTINUATION_SUFFIX.match(run.following_text)
        ):
            values.example_keys |= new_keys
        if is_commentary(statement):
            values.commentary_keys |= set(filter(values.has_numbers, new_keys))
    for key, index, value in iter_table_values(blocks, resolver):
        values.entries.setdefault(key, {}).setdefault(index, value)
    for description in glossary.descriptions:
        _read_description(description, values)
    described_keys = {description.key for description in glossary.descriptions}
    for key, array in list(values.arrays.items()):
        entry_key = SymbolKey(key.name.lower(), key.arity)  # the matrix `C` has the entries `c_ij`
        if (
            key.arity == 2
            and entry_key in described_keys
            and key not in described_keys
            and not values.has_numbers(entry_key)
        ):
            values.arrays[entry_key] = array
    return values


def _read_default_value(statement: Statement, values: StatedValues) -> bool:
    """Record the constant in `statement` as a default if it applies to only some entries. Return whether it does."""
    match statement.body:
        case Comparison((Reference(indices, key), value_node)) if indices and all(
            isinstance(index, IndexName) for index in indices
        ):
            value = evaluate_constant(value_node)
            has_condition = any(not isinstance(node, Loop | ProseFilter) for node in statement.quantifier)
            is_restricted = not statement.is_certain or (
                statement.run and _DEFAULT_VALUE_SUFFIX.match(statement.run.following_text)
            )
            is_diagonal = len(set(indices)) < len(indices)
            if value is not None and (is_diagonal or (is_restricted and not has_condition)):
                if statement.role is not StatementRole.MEANING or not value:
                    values.defaults.setdefault(key, value)
                return True
    return False


def _read_description(description: SymbolDescription, values: StatedValues) -> None:
    key, is_bare = description.key, isinstance(description.clause, Reference)
    for collection in description.collections if is_bare and not key.arity else ():
        is_listed_set = (get_brackets(collection) == "{}" or isinstance(collection, Range)) and key.name[0].isupper()
        if isinstance(collection, SetOperation) or (
            is_listed_set and find_numbers(collection) != [0, 1]
        ):  # "P: the pubs, N \\ {1}"
            values.formulas.setdefault(key, []).append(FormulaDefinition((), collection))
    if description.section is SectionKind.VARIABLES:
        return
    for array in map(_evaluate_array, description.collections):
        if isinstance(array, list) and np.ndim(array) == key.arity and array != [0, 1]:
            values.arrays.setdefault(key, array)
    index = tuple(int(node.value) for node in description.reference.children if isinstance(node, Number))
    is_single_entry = description.is_definition and is_bare and len(index) == key.arity
    if (
        is_single_entry
        and (match := _DESCRIBED_VALUE.search(description.text) or _DESCRIBED_NODE.search(description.text))
        and len(re.findall(r"(?<![\w.])\d[\d.]*", description.text)) == 1
    ):
        values.entries.setdefault(key, {}).setdefault(index, float(match[1]))


def _convert_conditional_equation(statement: Statement) -> Statement:
    """Move the condition of `statement` to its quantifier if it is a conditional equation for an indexed symbol."""
    match statement.body:
        case Implication((condition, Comparison() as equation), ("if",)) if equation.children[0].find_all(IndexName):
            return replace(statement, body=equation, quantifier=(*statement.quantifier, condition))
    return statement


def _read_equation(operands: Sequence[Node], conditions: Sequence[Node], values: StatedValues) -> None:
    subject, *right_sides = operands
    if isinstance(subject, TupleLiteral | ListLiteral) and len(subject.children) == len(right_sides[0].children):
        for pair in zip(subject.children, right_sides[0].children, strict=True):
            _read_equation(pair, conditions, values)
    if not isinstance(subject, Reference):
        return
    key = subject.key
    index_names = tuple(index.name for index in subject.children if isinstance(index, IndexName))
    members = tuple(member for member in map(get_literal_member, subject.children) if member is not None)
    for right_side in right_sides:
        value = _evaluate_array(right_side)
        if isinstance(value, list):
            values.arrays.setdefault(SymbolKey(key.name, np.ndim(value)), value)
        if isinstance(value, float) and not index_names and len(members) == key.arity:
            values.entries.setdefault(key, {}).setdefault(members, value)
        elif len(index_names) == key.arity and not conditions:
            values.formulas.setdefault(key, []).append(FormulaDefinition(index_names, right_side))
        elif right_side is right_sides[0]:
            _add_case(subject, conditions, right_side, values.formulas.setdefault(key, []))
    if len(right_sides) > 1 and isinstance(right_sides[0], Reference) and right_sides[0].children:  # `c_1 = c_2 = 5`
        _read_equation(right_sides, conditions, values)


def _add_case(subject: Reference, conditions: Sequence[Node], value: Node, formulas: list[FormulaDefinition]) -> None:
    """Append a case that assigns `value` to `subject` under `conditions` to the piecewise formula in `formulas`."""
    previous = formulas.pop() if formulas and isinstance(formulas[-1].body, Cases) else None
    reference_index_names = tuple(
        index.name if isinstance(index, IndexName) else f"#{position}"
        for position, index in enumerate(subject.children)
    )
    index_names = previous.indices if previous else reference_index_names
    fixed_indices = [
        make_comparison(IndexName(name), "=", index)
        for name, index in zip(index_names, subject.children, strict=True)
        if not isinstance(index, IndexName)
    ]
    cases = (*(previous.body.children if previous else ()), Conjunction((*conditions, *fixed_indices)), value)
    formulas.append(FormulaDefinition(index_names, Cases(cases)))


def _evaluate_array(node: Node) -> Any:
    """Return the number or the rectangular nested list that `node` denotes, or None."""
    if isinstance(node, Power) and isinstance(node.children[0], ListLiteral | TupleLiteral):
        node = node.children[0]  # a transposed vector
    if not isinstance(node, ListLiteral | TupleLiteral):
        return evaluate_constant(node)
    items = [_evaluate_array(child) for child in node.children]
    if len(items) == 1 and isinstance(items[0], list):
        return items[0]
    return items if items and None not in items and len(set(map(np.shape, items))) == 1 else None
