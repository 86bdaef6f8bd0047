"""Temporary control of the garbage collector."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_DEFERRED_THRESHOLD = 200_000


@contextmanager
def defer_garbage_collection() -> Iterator[None]:
    """Raise the garbage collection threshold during a block that allocates many long-lived objects, then restore it."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_DEFERRED_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def freeze_existing_objects() -> Iterator[None]:
    """Exclude the objects that exist now from garbage collection in the block, unless the host has frozen some."""
    with ExitStack() as stack:
        if not gc.get_freeze_count():
            gc.freeze()
            stack.callback(gc.unfreeze)
        yield


def skip_collection_at_exit() -> None:
    """Omit the interpreter's final garbage collections, which traverse every object of the imported libraries."""
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)
