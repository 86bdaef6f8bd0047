"""Determines the objective sense of an MPS file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer
from pytest_optfidelity.frontends.model_files.mps_sections import MpsSection

_SENSE_COMMENT = re.compile(r"^\* *SENSE: *Max", re.MULTILINE | re.IGNORECASE)
# PuLP 3 writes 3.000000000000e+00 and PuLP 4 writes 3.000000000000e0. An exponent of -10 or less fits both.
_PULP_3_NUMBER = re.compile(r"\.\d{12}e(?:\+\d\d|-0\d)")
_PULP_4_NUMBER = re.compile(r"\.\d{12}e(?:\d|-\d\b)")


class ObjectiveSense(NamedTuple):
    maximize: bool
    # Whether the file contains the negated objective.
    is_negated: bool = False


def parse_objective_sense(sections: Sequence[MpsSection], text: str) -> ObjectiveSense:
    """Return the objective sense from `OBJSENSE` in `sections`, or else from PuLP's `*SENSE:` comment in `text`."""
    for section in sections:
        if section.keyword.startswith("OBJSENS"):
            fields = [field for _, record in section.iterate_records(is_fixed_format=False) for field in record]
            sense = " ".join([section.argument, *fields]).strip().upper()
            if not re.fullmatch("(?:MAX|MIN)(?:IMI[SZ]E|IMUM)?", sense):
                raise UnreadableAnswer(f"expected MAX or MIN after OBJSENSE, got `{sense:.40}`", section.line)
            return ObjectiveSense(sense.startswith("MAX"))
    if not (comment := _SENSE_COMMENT.search(text)):
        return ObjectiveSense(maximize=False)
    is_pulp_4 = bool(_PULP_4_NUMBER.search(text))
    if is_pulp_4 == bool(_PULP_3_NUMBER.search(text)):
        raise AmbiguousAnswer(
            "the objective sense is ambiguous: with a `*SENSE:Maximize` comment, PuLP 3 writes the costs and "
            "PuLP 4 their negation, and the number format does not identify the version. Add an OBJSENSE "
            "section",
            text.count("\n", 0, comment.start()) + 1,
        )
    return ObjectiveSense(maximize=True, is_negated=is_pulp_4)
