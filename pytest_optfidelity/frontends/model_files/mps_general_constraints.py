"""Parses the `SOS` and `GENCONS` sections of an MPS file."""

import re
from collections.abc import Container, Iterable, Iterator

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.model_files.general_constraints import (
    FUNCTION_NAMES,
    FunctionConstraint,
    SosConstraint,
)
from pytest_optfidelity.frontends.model_files.lp_lexer import NUMBER
from pytest_optfidelity.frontends.model_files.matrix_form import get_row_family
from pytest_optfidelity.frontends.model_files.mps_sections import parse_number
from pytest_optfidelity.ir.sparse_model import Source

type Records = Iterable[tuple[int, list[str]]]

_NUMBER = re.compile(f"[-+]?{NUMBER}")


def parse_sos_section(records: Records, columns: Container[str]) -> list[SosConstraint]:
    """Parse SOS `records`: headers such as `S1 name`, each followed by members such as `x 1`, `x:1` or `name x 1`."""
    constraints: list[SosConstraint] = []
    name = ""
    for line, fields in records:
        has_weight = len(fields) > 1 and _NUMBER.fullmatch(fields[-1])
        is_member = has_weight and fields[-2] in columns and fields[:-2] in ([], [name])
        if re.fullmatch(r"[sS]\d", fields[0]) and not is_member:
            if fields[0][1] not in "12":
                raise UnsupportedAnswer(f"SOS type {fields[0][1]} is not supported", line)
            name = fields[2] if len(fields) > 2 and fields[1] == "SOS" else "".join(fields[1:2])
            source = Source(get_row_family(name or f"line {line}"), line, " ".join(fields))
            constraints.append(SosConstraint(int(fields[0][1]), [], source))
            continue
        member = fields[0].rsplit(":", 1) if len(fields) == 1 else fields
        if not constraints or len(member) not in (2, 3):
            raise UnreadableAnswer(
                "invalid SOS record: expected `S1 name` or `S2 name`, then a column name and a weight per line", line
            )
        constraints[-1].members.append((parse_number(member[-1], line), member[-2]))
    return constraints


def parse_function_section(records: Records, columns: Container[str]) -> Iterator[FunctionConstraint]:
    """Parse GENCONS `records`: headers such as `MAX name`, each followed by its result and arguments, one per line."""
    groups: list[tuple[int, list[str], list[str]]] = []
    for line, fields in records:
        if len(fields) == 1 and (fields[0] in columns or fields[0] not in FUNCTION_NAMES):
            if not groups or not (fields[0] in columns or _NUMBER.fullmatch(fields[0])):
                raise UnreadableAnswer("expected a function such as `MAX name`, then column names or numbers", line)
            groups[-1][2].append(fields[0])
        elif fields[0].upper() in FUNCTION_NAMES:
            groups.append((line, fields, []))
        else:
            raise UnsupportedAnswer(f"the general constraint {fields[0]} is not supported", line)
    for line, header, operands in groups:
        if not operands or operands[0] not in columns:
            raise UnreadableAnswer(f"expected the result column of {header[0]} on the next line", line)
        function, (result, *arguments) = header[0].upper(), operands
        family = get_row_family(header[1] if header[1:] else f"line {line}")
        source = Source(family, line, f"{result} = {function} ( {' , '.join(arguments)} )")
        yield FunctionConstraint(
            function, result, [text if text in columns else float(text) for text in arguments], source
        )
