"""The value of one set or parameter in an instance's `data`, with its location in the spec."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from random import Random
from typing import Any

from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.spec.labels import LabelIndex
from pytest_optfidelity.spec.ranges import ValueRange
from pytest_optfidelity.spec.tables.data_table import WORKBOOK_SUFFIX, DataTable, parse_csv_table, parse_workbook_table
from pytest_optfidelity.spec.tables.label_columns import DeclaredNames
from pytest_optfidelity.spec.tables.table_reader import TableOptions, TableReader
from pytest_optfidelity.spec.yaml_loader import KeyPath, YamlDocument


@dataclass(frozen=True, slots=True)
class DataEntry:
    name: str
    value: Any
    key_path: KeyPath
    document: YamlDocument
    # A cache of the parsed tables, by file name and sheet.
    tables: dict[tuple[str, str], DataTable]
    # None outside `random`.
    random: Random | None = None

    def __getitem__(self, step: str | int) -> DataEntry:
        return replace(self, value=self.value[step], key_path=(*self.key_path, step))

    def make_error(self, cause: str) -> SpecError:
        return self.document.make_error(self.key_path, cause)

    def get_label(self) -> str:
        if isinstance(self.value, list | dict):
            raise self.make_error(f"expected a label in `{self.name}`, got a list or a mapping")
        return self.value if isinstance(self.value, str) else self.document.get_scalar_text(self.key_path)

    def open_table(self, sets: Sequence[LabelIndex] = ()) -> TableReader:
        """Return a reader for the table that this entry references. `sets` are the entry's dense index sets."""
        value = self.value if isinstance(self.value, dict) else {"table": self.value}
        options = self.document.validate_value(TableOptions, value, self.key_path)
        is_workbook = options.table.lower().endswith(WORKBOOK_SUFFIX)
        if options.sheet and not is_workbook:
            raise self.make_error(f"`sheet` requires a {WORKBOOK_SUFFIX} file, got `{options.table}`")
        if (key := (options.table, options.sheet or self.name if is_workbook else "")) not in self.tables:
            if is_workbook:
                path, content = self.document.read_referenced_bytes(options.table, self.key_path)
                self.tables[key] = parse_workbook_table(path, content, options.sheet, self.name)
            else:
                self.tables[key] = parse_csv_table(*self.document.read_referenced_file(options.table, self.key_path))
        spec: Any = self.document.value
        # Column headings are matched against names without their index sets.
        descriptions = (
            {key.partition("[")[0].strip(): str(description) for key, description in (spec.get(section) or {}).items()}
            for section in ("sets", "parameters")
        )
        return TableReader(self.tables[key], self.name, sets, options, DeclaredNames(*descriptions))

    def is_random_value(self, key: str = "between") -> bool:
        """Return whether the value is a `key` mapping under `random`. Elsewhere, `key` may be a member's label."""
        return self.random is not None and isinstance(self.value, dict) and key in self.value

    def draw_values(self, count: int) -> tuple[list[float], ValueRange]:
        assert self.random is not None
        value_range = self.document.validate_value(ValueRange, self.value, self.key_path)
        bounds = (Decimal(self.document.get_scalar_text((*self.key_path, "between", index))) for index in (0, 1))
        decimals = min(max(0, *(-int(bound.as_tuple().exponent) for bound in bounds)), 15)
        try:
            return value_range.draw_values(count, decimals, self.random), value_range
        except ValueError as error:
            raise self.make_error(f"in `{self.name}`: {error}") from None
