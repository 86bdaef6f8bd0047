"""Parses the LP format, in the CPLEX and Gurobi dialects."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.model_files.general_constraints import IndicatorConstraint
from pytest_optfidelity.frontends.model_files.lp_general_constraints import parse_general_constraints
from pytest_optfidelity.frontends.model_files.lp_lexer import TIMES, Sides, TokenKind, Tokens, split_sides, tokenize_lp
from pytest_optfidelity.frontends.model_files.lp_sections import LpSection, expand_quadratic_terms, split_sections
from pytest_optfidelity.frontends.model_files.matrix_form import (
    ColumnAttributes,
    MatrixForm,
    build_sparse_model,
    get_row_family,
)
from pytest_optfidelity.ir.arrays import Floats, Ints
from pytest_optfidelity.ir.sparse_model import Domain, Model, Source

LINEAR_SECTIONS = ("maximize", "minimize", "rows", "bounds", "binary", "integer", "semicontinuous")
# Gurobi starts its files with this comment. It separates all tokens with spaces, and allows operators in names.
_GUROBI_COMMENT = "\\ LP format - for model browsing"
_MULTI_OBJECTIVE = re.compile(r"\s*multi-?objectives?\b|\s*[^\s:]+\s*:[^:<>=]*+:\s[^<>=]*+\Z", re.IGNORECASE)
_REVERSE_INDICATOR = re.compile(r"=\s*[01]\s*<(?:->|-\s)")
_FREE = re.compile(r"(?<!\S)(\S+)(?<![<>=])[ \t]+free[ \t]*$", re.IGNORECASE | re.MULTILINE)


def parse_lp(text: str) -> Model:
    parser = _LpParser(text)
    try:
        return build_sparse_model(parser.parse_matrix_form())
    except UnreadableAnswer as error:
        raise type(error)(error.cause, error.line, error.text or parser.get_lines_text(error.line)) from None


class _LpParser:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    def get_lines_text(self, first: int | None, last: int = 0) -> str:
        return " ".join(line.strip() for line in self._lines[first - 1 : max(last, first)]) if first else ""

    def parse_matrix_form(self) -> MatrixForm:
        sections = split_sections(self._text)
        _check_sections(sections)
        is_space_delimited = _GUROBI_COMMENT in self._text[:1000]
        linear_text = "\n".join(_extract_linear_text(section, is_space_delimited) for section in sections)
        self._tokens = tokenize_lp("\n" * (sections[0].first_line - 1) + linear_text, is_space_delimited)
        general_constraints = [item for section in sections for item in parse_general_constraints(section)]
        self._index_columns([name for item in general_constraints for name in item.list_variables()])
        objective = self._get_section_tokens(sections[0])
        matrix, constants = self._build_expressions(self._parse_sides(objective, is_objective=True))
        last = int(objective.lines[-1]) if len(objective.lines) else 0
        source = Source(
            "objective",
            sections[0].first_line,
            self.get_lines_text(sections[0].first_line, min(last, sections[0].first_line + 20)),
        )
        column_count = len(self._names)
        form = MatrixForm(
            names=self._names,
            attributes=ColumnAttributes.create_default(column_count),
            matrix=csr_array((0, column_count)),
            row_lower=np.empty(0),
            row_upper=np.empty(0),
            get_row_source=self._get_row_source,
            get_line_text=self.get_lines_text,
            cost=matrix.toarray()[0],
            offset=float(constants[0]),
            maximize=sections[0].kind == "maximize",
            objective=source,
            products=self._products,
            general_constraints=general_constraints,
        )
        # For each row: the code of its label or 0, and its first and last lines.
        self._row_locations = np.empty((0, 3), int)
        for section in sections[1:]:
            tokens = self._get_section_tokens(section)
            if section.kind == "rows" and len(tokens.codes):
                self._add_rows(tokens, form)
            elif section.kind == "bounds" and len(tokens.codes):
                self._add_bounds(tokens, form)
        for section in sections[1:]:
            if section.kind in ("binary", "integer", "semicontinuous"):
                self._add_domains(section, form)
        return form

    def _add_domains(self, section: LpSection, form: MatrixForm) -> None:
        tokens, attributes = self._get_section_tokens(section), form.attributes
        if (is_error := tokens.kinds != TokenKind.NAME).any():
            raise UnreadableAnswer(
                f"expected only variable names in the {section.kind} section", int(tokens.lines[is_error][0])
            )
        columns = self._columns[tokens.codes]
        if section.kind == "semicontinuous":
            for column, line in zip(columns.tolist(), tokens.lines.tolist(), strict=True):
                form.make_semicontinuous(column, line)
        else:
            attributes.domains[columns] = np.maximum(attributes.domains[columns], Domain[section.kind.upper()])
            attributes.domain_lines[columns] = tokens.lines

    def _get_section_tokens(self, section: LpSection) -> Tokens:
        return self._tokens.select_lines(section.first_line, section.last_line)

    def _index_columns(self, referenced_names: list[str]) -> None:
        """Assign a column index to each name token and to `referenced_names`. Product columns come last."""
        words = self._tokens.words
        is_name = np.zeros(len(words), bool)
        is_name[self._tokens.codes[self._tokens.kinds == TokenKind.NAME]] = True
        codes = np.flatnonzero(is_name)
        self._names = [words[code] for code in codes.tolist()]
        self._columns = np.full(len(words), -1)
        self._columns[codes] = np.arange(len(codes))
        self._products: dict[int, tuple[int, int]] = {}
        if referenced_names or "*" in self._text or "^" in self._text:
            products = [name for name in self._names if TIMES in name]
            variables = [*(part for name in self._names for part in name.split(TIMES)), *referenced_names]
            indices = {name: index for index, name in enumerate([*dict.fromkeys(variables), *products])}
            self._columns[codes] = [indices[name] for name in self._names]
            self._names = list(indices)
            for name in products:
                first, second = name.split(TIMES)
                self._products[indices[name]] = indices[first], indices[second]

    def _parse_sides(self, tokens: Tokens, is_objective: bool = False) -> Sides:
        sides = split_sides(tokens, is_objective)
        if sides.error_index is not None:
            word = tokens.words[tokens.codes[sides.error_index]]
            cause = f"expected terms such as `3 x` joined by + or -, got `{word}`"
            raise UnreadableAnswer(cause, int(tokens.lines[sides.error_index]))
        return sides

    def _build_expressions(self, sides: Sides) -> tuple[csr_array, Floats]:
        entries = sides.coefficients, (sides.side, self._columns[sides.codes])
        return csr_array(entries, (len(sides.constants), len(self._names))), sides.constants

    def _parse_comparisons(self, tokens: Tokens) -> tuple[csr_array, Floats, Floats, Ints, Sides]:
        """Return one row for each relation in `tokens`, with the index of its statement."""
        sides = self._parse_sides(tokens)
        right = np.flatnonzero(tokens.kinds[sides.preceding_token] == TokenKind.RELATION)
        statement = sides.statement[right]
        incomplete = np.flatnonzero(np.bincount(statement, minlength=len(sides.starts)) == 0)
        if len(incomplete):
            raise UnreadableAnswer(
                "missing comparison operator: expected <=, >= or =", int(tokens.lines[sides.starts[incomplete[0]]])
            )
        _check_chains(tokens, sides, right)
        matrix, constants = self._build_expressions(sides)
        matrix = csr_array(matrix[right - 1] - matrix[right])
        matrix.eliminate_zeros()
        with np.errstate(invalid="ignore"):
            limit, sense = constants[right] - constants[right - 1], tokens.values[sides.preceding_token[right]]
        lower, upper = np.where(sense >= 0, limit, -np.inf), np.where(sense <= 0, limit, np.inf)
        if (is_infinite := np.isnan(limit) | (lower == np.inf) | (upper == -np.inf)).any():
            raise UnreadableAnswer(
                "expected a finite right-hand side", int(tokens.lines[sides.preceding_token[right[is_infinite][0]]])
            )
        return matrix, lower, upper, statement, sides

    def _add_rows(self, tokens: Tokens, form: MatrixForm) -> None:
        matrix, lower, upper, statement, sides = self._parse_comparisons(tokens)
        ends = np.append(sides.starts[1:], len(tokens.codes)) - 1
        labels = np.where(tokens.kinds[sides.starts] == TokenKind.LABEL, tokens.codes[sides.starts], 0)
        positions = np.column_stack([labels, tokens.lines[sides.starts], tokens.lines[ends]])[statement]
        indicators = sides.statement[tokens.kinds[sides.preceding_token] == TokenKind.ARROW]
        form.general_constraints += self._parse_indicators(indicators, statement, (matrix, lower, upper), positions)
        is_ordinary = ~np.isin(statement, indicators)
        form.matrix = csr_array(vstack([form.matrix, matrix[is_ordinary]], format="csr"))
        form.row_lower, form.row_upper = (
            np.append(form.row_lower, lower[is_ordinary]),
            np.append(form.row_upper, upper[is_ordinary]),
        )
        self._row_locations = np.concatenate([self._row_locations, positions[is_ordinary]])

    def _parse_indicators(
        self, indicators: Ints, statement: Ints, rows: tuple[csr_array, Floats, Floats], positions: Ints
    ) -> Iterator[IndicatorConstraint]:
        matrix, lower, upper = rows
        for first, last in zip(*np.searchsorted(statement, [indicators, indicators + 1]), strict=True):
            source = self._build_source(*positions[first])
            start, middle, end = matrix.indptr[[first, first + 1, last]]
            is_condition = middle - start == 1 and matrix.data[start] == 1 and lower[first] == upper[first] in (0, 1)
            if last - first != 2 or not is_condition:
                raise UnreadableAnswer(
                    "invalid indicator constraint: expected `y = 0 ->` or `y = 1 ->`, then one linear constraint",
                    source.line,
                )
            columns = matrix.indices[start:end].tolist()
            if self._products.keys() & columns:
                raise UnsupportedAnswer("quadratic indicator constraints are not supported", source.line)
            indicator, *names = (self._names[column] for column in columns)
            terms = dict(zip(names, matrix.data[middle:end].tolist(), strict=True))
            yield IndicatorConstraint(indicator, lower[first], terms, lower[first + 1], upper[first + 1], source)

    def _add_bounds(self, tokens: Tokens, form: MatrixForm) -> None:
        matrix, lower, upper, statement, sides = self._parse_comparisons(tokens)
        lines, attributes = tokens.lines[sides.starts[statement]], form.attributes
        if (is_error := np.diff(matrix.indptr) != 1).any():
            raise UnreadableAnswer("invalid bound: expected exactly one variable", int(lines[is_error][0]))
        senses = tokens.values[tokens.kinds == TokenKind.RELATION]
        limits = np.where(senses > 0, lower, upper) / matrix.data + 0.0
        for is_selected, bounds, bound_lines in (
            (senses * matrix.data >= 0, attributes.lower, attributes.lower_lines),
            (senses * matrix.data <= 0, attributes.upper, attributes.upper_lines),
        ):
            columns = matrix.indices[is_selected]
            bounds[columns], bound_lines[columns] = limits[is_selected], lines[is_selected]

    def _get_row_source(self, row: int) -> Source:
        return self._build_source(*self._row_locations[row])

    def _build_source(self, label: int, first: int, last: int) -> Source:
        family = get_row_family(self._tokens.words[label][:-1].strip()) if label else f"line {first}"
        return Source(family, int(first), self.get_lines_text(first, min(last, first + 20)))


def _check_sections(sections: list[LpSection]) -> None:
    """Raise an error if `sections` contain an unsupported construct, or text after `End`."""
    if _MULTI_OBJECTIVE.match(sections[0].text):
        raise UnsupportedAnswer("multi-objective models are not supported", sections[0].first_line)
    for section in sections[1:]:
        if section.kind in ("maximize", "minimize"):
            raise UnsupportedAnswer("multi-objective models are not supported", section.first_line)
        if section.kind == "unsupported":
            raise UnsupportedAnswer("unsupported section heading in the LP file", section.first_line)
        if section.kind == "end" and section.text.strip():
            raise UnreadableAnswer("expected no text after `End`", next(section.iterate_lines())[0])
        if "<-" in section.text and (arrow := _REVERSE_INDICATOR.search(section.text)):
            line = section.first_line + section.text.count("\n", 0, arrow.start())
            raise UnsupportedAnswer("the indicator types `<->` and `<-` are not supported", line)


def _check_chains(tokens: Tokens, sides: Sides, right_sides: Ints) -> None:
    """Raise `AmbiguousAnswer` for `tokens` such as `x <= 4 y <= 3`: either two constraints or one chain."""
    middle_sides = right_sides[:-1][np.diff(right_sides) == 1]
    offsets = sides.preceding_token[middle_sides[np.isin(middle_sides - 1, sides.side)]] + 1
    offsets += tokens.kinds[offsets] == TokenKind.SIGN
    if len(lines := tokens.lines[offsets[tokens.kinds[offsets] == TokenKind.NUMBER]]):
        raise AmbiguousAnswer("expected each constraint or bound to start on a new line", int(lines[0]))


def _extract_linear_text(section: LpSection, is_space_delimited: bool) -> str:
    if section.kind not in LINEAR_SECTIONS:
        return "\n" * section.text.count("\n")
    if section.kind == "bounds":
        return _FREE.sub(r"-inf <= \1 <= +inf", section.text) if "free" in section.text.lower() else section.text
    return expand_quadratic_terms(section, is_space_delimited)
