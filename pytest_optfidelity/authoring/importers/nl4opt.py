"""Converts an NL4Opt record and its declarations to spec keys."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from pytest_optfidelity.authoring.importers.benchmarks import Benchmark, load_draft
from pytest_optfidelity.authoring.importers.draft import SpecDraft, make_unique_name
from pytest_optfidelity.authoring.importers.number_words import parse_number_phrase
from pytest_optfidelity.authoring.mutants import Removal
from pytest_optfidelity.authoring.mutation_tester import MutationTester
from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.ir.word_similarity import stem_word
from pytest_optfidelity.solvers.program import SolveStatus
from pytest_optfidelity.solvers.solver import Solver
from pytest_optfidelity.spec.loaded_spec import Spec
from pytest_optfidelity.spec.loader import NoOptimumError

_NONNEGATIVE = "nonnegative"
_MAX_COMBINED_ALTERNATIVE_COUNT = 3
_RESERVED = ("abs", "all", "and", "for", "len", "max", "min", "not", "sum")
# Excludes the 2 in `(2)`, `CO2` and `2-piece`.
_NUMERAL = re.compile(r"(?<![\w.,(])\d{1,12}(?:,\d{3}){0,3}(?:\.\d{1,9})?(?![\w-]|[.,]\d)")
_SENSES = {"maximize": r"max|high|increas|larg|great|most", "minimize": r"min|low|reduc|decreas|small|least|fewest"}
# With the opposite operator, these words are part of "no more than" or "cannot exceed".
_STRICT = {"<=": r"\b(?:less|fewer|smaller|below|under)\b", ">=": r"\b(?:more|larger?|greater|exceeds?|above|over)\b"}
_INEXACT = r"^$|least|most|min|max|exceed|up to|than"


class _Declaration(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    direction: str = ""
    terms: dict[str, str] = {}


class _Objective(_Declaration):
    type: Literal["objective", "objvar"]
    name: str = ""
    vars: list[str] = []


class _Constraint(_Declaration):
    type: Literal["linear", "sum", "lowerbound", "upperbound", "ratio", "xby", "xy"]
    operator: Literal["LESS_OR_EQUAL", "GREATER_OR_EQUAL"]
    limit: str = ""
    var: str = ""
    x_var: str = ""
    y_var: str = ""
    param: str = ""


class _Record(BaseModel):
    document: str
    vars: list[str]
    var_mention_to_first_var: dict[str, str] = {}
    obj_declaration: _Objective
    const_declarations: list[_Constraint]


def convert_nl4opt_record(name: str, identifier: str, record: object, solver: Solver) -> SpecDraft:
    try:
        converter = _Converter(_Record.model_validate(record))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise ValueError(
            f"the record does not match NL4Opt's schema: `{'.'.join(map(str, error['loc']))}`: {error['msg']}"
        ) from None
    draft = SpecDraft(name, {"source": Benchmark.NL4OPT.format_source(identifier)} | converter.build_spec_keys())
    spec = _load_solvable_variants(draft, solver)
    if unused := ", ".join(converter.find_unused_numbers()):
        if "optimum" in draft.keys:
            raise ValueError(
                f"the reference is {draft.keys['optimum']}, and does not use these values of the description: {unused}"
            )
        draft.notes.append(
            f"no declaration uses the description's {unused}; check the reference for a missing constraint"
        )
    draft.notes[:0] = converter.notes
    # The importer generates this constraint family, so it also lists it under `redundant` where applicable.
    outcome = MutationTester(spec, spec.accepted[0], solver).test_removal(Removal(_NONNEGATIVE, False, None))
    if not (outcome.revealed_by or outcome.undecided_reason):
        draft.keys["redundant"] = [_NONNEGATIVE]
    return draft


def _load_solvable_variants(draft: SpecDraft, solver: Solver) -> Spec:
    """Load `draft` without its unsolvable alternatives. Set `optimum` if the reference is infeasible or unbounded."""
    keys = draft.keys
    domains = [variable["domain"] for variable in keys["variables"].values()]
    while True:
        try:
            return load_draft(draft, solver)
        except SpecError as error:
            status = error.status if isinstance(error, NoOptimumError) else None
            if failed := next((name for name in keys["alternatives"] if f"alternative `{name}`" in error.cause), None):
                del keys["alternatives"][failed]
            elif status == SolveStatus.INFEASIBLE and domains[0][0] == "integer":
                # A spec is solved under the domain that it lists first.
                draft.notes = ["the model has no integer solution"]
                for domain in domains:
                    domain.reverse()
            elif status and "optimum" not in keys:
                draft.notes = [f"the model is {status} as described; `optimum` is set to that status"]
                keys["optimum"] = status.value
            else:
                raise


class _Converter:
    """Converts one record. Its methods raise `ValueError` if the declarations do not define one model."""

    def __init__(self, record: _Record) -> None:
        self._record = record
        self.notes: list[str] = []
        # `kayak` and `Kayaks` denote the same variable, although some records list both.
        self._descriptions = {_stem_words(name): name.strip(" .,") for name in reversed(record.vars)}
        self._names: dict[tuple[str, ...], str] = {}
        for words in dict.fromkeys(map(_stem_words, record.vars)):
            self._names[words] = make_unique_name(
                _make_identifier(self._descriptions[words]), set(self._names.values())
            )

    def build_spec_keys(self) -> dict[str, Any]:
        variables = {name: self._descriptions[words] for words, name in self._names.items()}
        objective = self._record.obj_declaration
        senses = [sense for sense, words in _SENSES.items() if re.match(words, objective.direction.strip().lower())]
        if len(senses) != 1:
            raise ValueError(f"invalid objective direction `{objective.direction}`; expected maximize or minimize")
        summed_variables = objective.vars
        if objective.type == "objvar" and not summed_variables and "total" in objective.name.lower():
            summed_variables = list(variables.values())
            self.notes.append(
                f"the objective `{objective.name}` lists no variables, and was read as the sum of all variables"
            )
        objective_text = self._format_sum(objective.terms or dict.fromkeys(summed_variables, "1"), "the objective")
        constraints: dict[str, str] = {}
        literal_statements = {}
        for constraint in self._record.const_declarations:
            relation = "<=" if constraint.operator == "LESS_OR_EQUAL" else ">="
            label, left, right = self._build_constraint(constraint, "max" if relation == "<=" else "min")
            family = make_unique_name(label, {*constraints, _NONNEGATIVE})
            if (statement := f"{left} {relation} {right}") in constraints.values():
                raise ValueError(f"`{statement}` is declared twice, so another constraint is probably missing")
            constraints[family] = statement
            if literal_relation := _find_literal_relation(constraint, relation):
                literal_statements[family] = f"{left} {literal_relation} {right}"
        title = " and ".join(variables.values())
        return {
            "title": title[:1].upper() + title[1:],
            "tags": ["nl4opt"],
            "description": self._record.document,
            "variables": {name: {"domain": ["integer", "continuous"], "about": variables[name]} for name in variables},
            senses[0]: objective_text,
            "constraints": constraints | {_NONNEGATIVE: [f"{name} >= 0" for name in variables]},
            "alternatives": dict(self._build_alternatives(literal_statements)),
        }

    def find_unused_numbers(self) -> list[str]:
        """Return the numerals in the description that no declaration uses. These often indicate a missing term."""
        record = self._record
        number_texts = [*record.obj_declaration.terms.values()]
        number_texts += [
            text for item in record.const_declarations for text in (item.limit, item.param, *item.terms.values())
        ]
        used = {parse_number_phrase(text) * scale for text in number_texts if text for scale in (1, 100)} | {
            Fraction(0),
            Fraction(1),
        }
        used |= {parse_number_phrase(text) for text in _NUMERAL.findall(" ".join(record.vars))}
        return [
            text for text in dict.fromkeys(_NUMERAL.findall(record.document)) if parse_number_phrase(text) not in used
        ]

    def _build_alternatives(self, literal_statements: Mapping[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield an alternative for each subset of the constraints in `literal_statements`."""
        for size in (
            range(1, len(literal_statements) + 1)
            if len(literal_statements) <= _MAX_COMBINED_ALTERNATIVE_COUNT
            else [len(literal_statements)]
        ):
            for families in combinations(literal_statements, size):
                constraints = {family: literal_statements[family] for family in families}
                # A strict inequality differs from its closure only over the integers.
                is_strict = any("=" not in statement for statement in constraints.values())
                integer_domains = {"variables": {name: {"domain": "integer"} for name in self._names.values()}}
                yield (
                    f"literal_{'_and_'.join(families)}",
                    (integer_domains if is_strict else {}) | {"constraints": constraints},
                )

    def _build_constraint(self, constraint: _Constraint, bound_kind: str) -> tuple[str, str, str]:
        """Return the family name, the left side and the right side of `constraint`."""
        total = " + ".join(self._names.values())
        if constraint.type in ("xby", "xy"):
            first, second = self._resolve_distinct_variables([constraint.x_var, constraint.y_var], "a comparison")
            factor = parse_number_phrase(constraint.param) if constraint.type == "xby" else Fraction(1)
            return f"{first}_to_{second}", first, _format_product(factor, second)
        limit = parse_number_phrase(constraint.limit)
        if constraint.type == "ratio":
            name = self._resolve_variable(constraint.var)
            return (
                f"{bound_kind}_share_of_{name}",
                name,
                _format_product(self._parse_fraction(limit, constraint.limit), f"({total})"),
            )
        if re.search("%|per ?cent", constraint.limit) or (limit < 1 and not re.search(r"\d", constraint.limit)):
            raise ValueError(f"the limit `{constraint.limit}` is a fraction, but the declaration has no denominator")
        if constraint.type == "linear":
            return (
                re.sub(r"\W+", "_", f"{bound_kind} {_format_number(limit)}"),
                self._format_sum(constraint.terms, "a constraint"),
                _format_number(limit),
            )
        if constraint.type == "sum":
            return f"{bound_kind}_total", total, _format_number(limit)
        name = self._resolve_variable(constraint.var)
        return f"{bound_kind}_{name}", name, _format_number(limit)

    def _parse_fraction(self, limit: Fraction, text: str) -> Fraction:
        """Return `limit` as a fraction of 1, applying a percent sign that occurs only in the description."""
        if limit >= 1 and re.search(rf"(?<![\d.]){re.escape(text)} ?(?:%|per ?cent)", self._record.document):
            return limit / 100
        if limit > 1:
            raise ValueError(f"the fraction `{text}` must not exceed 1")
        return limit

    def _format_sum(self, terms: Mapping[str, str], context: str) -> str:
        if not terms:
            raise ValueError(f"{context} must have at least one term")
        names = self._resolve_distinct_variables(list(terms), context)
        return " + ".join(map(_format_product, map(parse_number_phrase, terms.values()), names, strict=False)).replace(
            "+ -", "- "
        )

    def _resolve_distinct_variables(self, mentions: list[str], context: str) -> list[str]:
        names = [self._resolve_variable(mention) for mention in mentions]
        if len(set(names)) < len(names):
            raise ValueError(
                f"in {context}, {' and '.join(f'`{item}`' for item in mentions)} refer to the same variable"
            )
        return names

    def _resolve_variable(self, mention: str) -> str:
        """Return the variable name for `mention`. A word match takes precedence over the record's mention table."""
        words = _stem_words(mention)
        mapped_name = self._names.get(_stem_words(self._record.var_mention_to_first_var.get(mention, mention)))
        contained = [
            name for variable_words, name in self._names.items() if variable_words and set(variable_words) <= set(words)
        ]
        name = self._names.get(words) or (contained[0] if len(contained) == 1 else mapped_name)
        if name is None:
            raise ValueError(f"unknown variable `{mention}`")
        note = f"`{mention}` was resolved to `{name}`, although the record maps it to `{mapped_name}`"
        if mapped_name not in (None, name) and mention not in self._record.vars and note not in self.notes:
            self.notes.append(note)
        return name


def _find_literal_relation(constraint: _Constraint, relation: str) -> str | None:
    """Return the strict or equality relation that the text of `constraint` implies instead of `relation`, or None."""
    direction = constraint.direction.lower()
    if constraint.type == "xby":
        return None if re.search(_INEXACT, direction) else "=="
    return relation[0] if constraint.type != "ratio" and re.search(_STRICT[relation], direction) else None


def _stem_words(text: str) -> tuple[str, ...]:
    return tuple(map(stem_word, re.findall(r"[^\W_]+", text)))


def _make_identifier(text: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", text.lower()))
    # The statement parser would read `in` or `sum` as a keyword, and `t` as an index.
    return name if len(name) > 2 and name[0].isalpha() and name not in _RESERVED else f"amount_{name}".rstrip("_")


def _format_number(number: Fraction) -> str:
    decimal = Decimal(number.numerator) / number.denominator
    return f"{decimal:f}" if Fraction(decimal) == number else f"{number.numerator} / {number.denominator}"


def _format_product(factor: Fraction, term: str) -> str:
    return term if factor == 1 else f"{_format_number(factor)} * {term}"
