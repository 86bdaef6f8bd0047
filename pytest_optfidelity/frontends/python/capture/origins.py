"""Records the call site of each variable and constraint, and finds the Python names that reference variables."""

import numbers
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import wraps
from types import FrameType
from typing import Any, NamedTuple

SCRIPT_FILE = "<answer>"
SCRIPT_MODULES = ("__main__", "answer")
Index = tuple[int | str, ...]
_MAX_CONTAINER_DEPTH = 6
# Mappings of pandas and COPT that do not subclass dict.
_MAPPING_TYPE_NAMES = ("Series", "tupledict")


class Origin(NamedTuple):
    """The stack frames of the script at one call, innermost first."""

    frames: tuple[FrameType, ...]
    lines: tuple[int, ...]
    # The code object and instruction offset of each frame, which are equal in every iteration of a loop.
    call_site: tuple[tuple[int, int], ...]


class OriginTable(dict[Hashable, Origin]):
    def __init__(self) -> None:
        super().__init__()
        # The object that the script received for each key. The reference prevents reuse of its id.
        self.handles: dict[Hashable, object] = {}

    def record_origin(self, key: Hashable, handle: object = None) -> None:
        self[key] = capture_origin()
        self.handles[key] = handle

    def find_binding(self, key: Hashable) -> tuple[str, Index]:
        """Return the Python name whose value most directly contains the handle of `key`, and the handle's index."""
        values = (item for frame in (self[key].frames if key in self else ()) for item in iterate_frame_values(frame))
        bindings = (
            (name, index)
            for name, value in values
            for index, leaf, _ in iterate_leaves(value)
            if leaf is self.handles[key]
        )
        return min(bindings, key=lambda binding: len(binding[1]), default=("", ()))

    def get_line(self, key: Hashable) -> int | None:
        return self[key].lines[0] if key in self and self[key].lines else None


def capture_origin() -> Origin:
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename == SCRIPT_FILE:
            frames.append(frame)
        frame = frame.f_back
    call_site = tuple((id(frame.f_code), frame.f_lasti) for frame in frames)
    return Origin(tuple(frames), tuple(frame.f_lineno for frame in frames), call_site)


def replace_method(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """Patch `owner.name` to call `replacement(original, *arguments, **keywords)`."""
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(lambda *arguments, **keywords: replacement(original, *arguments, **keywords)))


def observe_methods(owner: Any, names: Iterable[str], observer: Callable[[Any, Any], object]) -> None:
    """Patch each method in `names` to call `observer(self, result)` after it returns."""

    def call_with_observer(original: Callable[..., Any], self: object, /, *arguments: Any, **keywords: Any) -> Any:
        result = original(self, *arguments, **keywords)
        observer(self, result)
        return result

    for name in names:
        replace_method(owner, name, call_with_observer)


def iterate_leaves(value: Any, index: Index = (), depth: int = 0) -> Iterator[tuple[Index, Any, bool]]:
    """Yield `(index, leaf, is_positional)` for each leaf of the nested containers in `value`."""
    value_type = type(value)
    if depth > _MAX_CONTAINER_DEPTH:
        return
    if isinstance(value, dict) or value_type.__name__ in _MAPPING_TYPE_NAMES:
        for key, child in value.items():
            yield from (
                (leaf_index, leaf, False)
                for leaf_index, leaf, _ in iterate_leaves(child, index + flatten_key(key), depth + 1)
            )
    elif isinstance(value, list | tuple):
        for position, child in enumerate(value):
            yield from iterate_leaves(child, (*index, position), depth + 1)
    elif hasattr(value_type, "tolist") and hasattr(value_type, "shape") and not isinstance(value, numbers.Number):
        yield from iterate_leaves(value.tolist(), index, depth + 1)
    else:
        yield index, value, True


def flatten_key(key: object) -> Index:
    if isinstance(key, tuple):
        return tuple(member for part in key for member in flatten_key(part))
    return (int(key) if isinstance(key, numbers.Integral) else str(key),)


def iterate_frame_values(frame: FrameType) -> Iterator[tuple[str, object]]:
    """Yield the local variables of `frame`, expanding instances of the script's classes into their attributes."""
    for name, value in list(frame.f_locals.items()):
        if name.isidentifier() and not name.startswith("__"):
            is_script_object = type(value).__module__ in SCRIPT_MODULES
            yield from getattr(value, "__dict__", {}).items() if is_script_object else [(name, value)]
