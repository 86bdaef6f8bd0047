"""Data classes for an unvalidated spec draft and for the result of importing one problem."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from pytest_optfidelity.authoring.project_files import create_file
from pytest_optfidelity.util.text import escape_control_characters

_MAX_NAME_LENGTH = 150


@dataclass
class ImportResult:
    """The outcome for one problem. The fields are the keys of `optfidelity import --json`."""

    source: str
    # The spec path if it was written or already had this content; otherwise None, and `reason` is set.
    spec: str | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    # The source is well formed, but has neither a reference nor a label.
    skipped: bool = False


class MissingLabelError(ValueError):
    """Raised when a problem has neither a valid reference nor an optimum label."""


@dataclass
class SpecDraft:
    name: str
    keys: dict[str, Any]
    # The files that the spec references, by path relative to it.
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def write_files(self, directory: Path) -> Path:
        """Write the spec and its files to `directory`, and return the spec path.

        Raise `ValueError` on a conflicting file.
        """
        spec_path = directory / f"{self.name}.yaml"
        contents = {directory / name: content for name, content in self.files.items()} | {spec_path: self._dump_yaml()}
        for path, content in contents.items():
            if path.exists() and not (path.is_file() and path.read_bytes() == content):
                raise ValueError(f"{path} already exists with different content, and was not overwritten")
        for path, content in contents.items():
            create_file(path, content)
        return spec_path

    def _dump_yaml(self) -> bytes:
        keys = {key: value for key, value in self.keys.items() if value or value == 0}
        keys["description"] = re.sub(r"[^\S\n]+\n", "\n", keys["description"].strip())
        text = yaml.dump(keys, Dumper=_SpecDumper, sort_keys=False, allow_unicode=True, width=110)
        comments = (f"# Note: {escape_control_characters(' '.join(note.split()))}.\n" for note in self.notes)
        return "".join([*comments, text]).encode()


def make_spec_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:_MAX_NAME_LENGTH]


def make_unique_name(name: str, used_names: Container[str]) -> str:
    """Return `name`, with a numeric suffix if its lowercase form is in `used_names`."""
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate.lower() not in used_names)


class _SpecDumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # The spec loader reads `1e3` as a number, so it needs quotes that YAML 1.1 would omit.
        style = "|" if "\n" in text else "'" if re.fullmatch(r"[-+.\d_eE]+", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_items(self, items: list[Any]) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)

    def represent_decimal(self, number: Decimal) -> yaml.ScalarNode:
        return self.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in f'{number:f}' else 'int'}", f"{number:f}")


_SpecDumper.add_representer(str, _SpecDumper.represent_text)
_SpecDumper.add_representer(list, _SpecDumper.represent_items)
_SpecDumper.add_representer(Decimal, _SpecDumper.represent_decimal)
