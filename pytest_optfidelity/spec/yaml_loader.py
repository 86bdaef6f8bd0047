"""Loads YAML as plain Python values, and maps each key path to its line."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from pytest_optfidelity.errors import SpecError
from pytest_optfidelity.util.files import read_text_file
from pytest_optfidelity.util.text import format_suggestion

MAX_SPEC_LENGTH = 20_000_000
MAX_VALUE_COUNT = 2_000_000
MAX_NESTING_DEPTH = 20
# Unlike in YAML 1.1, `1e3` is a number, `NO` is a string and `010` is decimal.
_NUMBER = re.compile(r"[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_KEYWORD_VALUES = {"true": True, "false": False, "null": None, "~": None, "": None}
_SYNTAX_HINTS = {"\t": "a tab; indent with spaces", "\xa0": "a non-breaking space", "```": "a Markdown fence"}
# libyaml composes recursively. A text with fewer collection indicators than this cannot overflow the stack.
_SAFE_INDICATOR_COUNT = 500
KeyPath = tuple[str | int, ...]


class YamlDocument:
    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_limited_text(path)
        # The text of each referenced file that has been read.
        self.files: dict[Path, str] = {}
        self._value_count = 0
        self._children: dict[int, dict[str, tuple[yaml.Node, yaml.Node]]] = {}
        try:
            depth, may_be_deep = 0, sum(map(self.text.count, "[{-:?")) > _SAFE_INDICATOR_COUNT
            for event in yaml.parse(self.text, yaml.CBaseLoader) if may_be_deep else ():
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                if depth > MAX_NESTING_DEPTH:
                    raise self._make_limit_error(event.start_mark.line if event.start_mark else 0)
            self._root = yaml.compose(self.text, yaml.CBaseLoader)
        except yaml.YAMLError as error:
            mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
            line = self.text.split("\n")[mark.line] if mark and mark.line <= self.text.count("\n") else ""
            if mark and (offset := self.text.find(":\xa0", 0, mark.index)) >= 0:
                # The parser reports this error on a later line, since the colon no longer ends a key.
                cause = "invalid YAML: a non-breaking space follows the colon"
                raise SpecError(self.path, self.text.count("\n", 0, offset) + 1, cause) from None
            cause = next(
                (f"the line contains {name}" for marker, name in _SYNTAX_HINTS.items() if marker in line), cause
            )
            raise SpecError(path, mark.line + 1 if mark else None, f"invalid YAML: {cause}") from None
        self.value = None if self._root is None else self._convert_node(self._root, 0)

    def get_line(self, key_path: Sequence[str | int]) -> int:
        """Return the line of the value at `key_path`, or of its nearest existing ancestor."""
        node, line = self._root, 0
        for step in key_path:
            if isinstance(node, yaml.MappingNode):
                key, node = self._get_entries(node).get(str(step), (None, None))
                line = key.start_mark.line if key else line
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                line = node.start_mark.line
        return int(line) + 1

    def make_error(self, key_path: KeyPath, cause: str) -> SpecError:
        return SpecError(self.path, self.get_line(key_path), cause)

    def read_referenced_file(self, name: str, key_path: KeyPath) -> tuple[Path, str]:
        """Return the path and text of the file `name` that the spec references at `key_path`."""
        path = self.path.parent / name
        if path not in self.files:
            if not path.is_file():
                raise self.make_error(key_path, f"file `{path}` not found")
            self.files[path] = read_text_file(path) if key_path[-1] == "reference" else read_limited_text(path)
        return path, self.files[path]

    def read_referenced_bytes(self, name: str, key_path: KeyPath) -> tuple[Path, bytes]:
        """Return the path and content of the binary file `name`, and record its SHA-256 hash in `files`."""
        path = self.path.parent / name
        try:
            if path.stat().st_size > MAX_SPEC_LENGTH:
                raise SpecError(path, None, f"the file exceeds the limit of {MAX_SPEC_LENGTH:,} bytes")
            content = path.read_bytes()
        except OSError as error:
            raise self.make_error(key_path, f"cannot read `{path}`: {error.strerror}") from None
        self.files[path] = sha256(content).hexdigest()
        return path, content

    def validate_value[Entry: BaseModel](
        self, model: type[Entry], value: dict[str, Any], key_path: KeyPath = ()
    ) -> Entry:
        try:
            return model.model_validate({key: item for key, item in value.items() if item is not None})
        except ValidationError as failure:
            # A misspelled key also causes a missing-key error, so the unknown key is reported first.
            error = min(failure.errors(), key=lambda item: item["type"] != "extra_forbidden")
        location, name = error["loc"], next((str(step) for step in reversed(error["loc"]) if step != "[key]"), "")
        path = ".".join(map(str, (*key_path[-1:], *location))).removesuffix(".[key]")
        cause = f"in `{path}`: {error['msg'].removeprefix('Value error, ')}"
        if error["type"] == "extra_forbidden":
            suggestion = format_suggestion(name.lower(), _collect_field_names(model))
            cause = f"unknown key `{name}`{suggestion}"
            if " " in name and not suggestion:
                cause += "; inside braces, put quotes around a string that contains a comma"
        is_missing = error["type"] == "missing" and not name.isdecimal()
        raise self.make_error((*key_path, *location), f"the required key `{name}` is missing" if is_missing else cause)

    def _get_entries(self, node: yaml.MappingNode) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if id(node) not in self._children:
            self._children[id(node)] = {key.value: (key, value) for key, value in node.value}
        return self._children[id(node)]

    def _make_limit_error(self, line: int) -> SpecError:
        return SpecError(
            self.path,
            line + 1,
            f"the document exceeds the limit of {MAX_VALUE_COUNT:,} values or {MAX_NESTING_DEPTH} nesting levels",
        )

    def _convert_node(self, node: yaml.Node, depth: int) -> Any:
        # Nested aliases can expand exponentially.
        self._value_count += 1
        if self._value_count > MAX_VALUE_COUNT or depth > MAX_NESTING_DEPTH:
            raise self._make_limit_error(node.start_mark.line)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_node(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                    cause = (
                        f"duplicate key `{key.value}`"
                        if isinstance(key, yaml.ScalarNode)
                        else "expected a scalar as the mapping key"
                    )
                    raise SpecError(self.path, key.start_mark.line + 1, cause)
                mapping[key.value] = self._convert_node(value, depth + 1)
            return mapping
        assert isinstance(node, yaml.ScalarNode)
        if node.style:
            return node.value
        if _NUMBER.fullmatch(node.value):
            digits = node.value.replace("_", "")
            return int(digits) if len(digits) < 19 and digits.lstrip("+-").isdigit() else float(digits)
        return _KEYWORD_VALUES.get(node.value.lower(), node.value)

    def get_scalar_text(self, key_path: Sequence[str | int]) -> str:
        """Return the source text of the scalar at `key_path`, including trailing zeros."""
        node: Any = self._root
        for step in key_path:
            node = node.value[step] if isinstance(step, int) else self._get_entries(node)[step][1]
        return str(node.value)


def read_limited_text(path: Path) -> str:
    if len(text := read_text_file(path)) > MAX_SPEC_LENGTH:
        raise SpecError(path, None, f"the file exceeds the limit of {MAX_SPEC_LENGTH:,} characters")
    return text


def _collect_field_names(annotation: Any) -> list[str]:
    """Return the field names of the pydantic model `annotation` and of all models nested in it."""
    fields = getattr(annotation, "model_fields", {})
    nested_annotations = [*get_args(annotation), *(field.annotation for field in fields.values())]
    return [*fields, *(key for nested in nested_annotations for key in _collect_field_names(nested))]
