"""Captures llama.cpp's process-wide log, which is written to stderr by default."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import llama_cpp

_LOG_LEVEL_ERROR = 4


class NativeLog:
    def __init__(self) -> None:
        self.text = ""
        self.errors: list[str] = []

    def clear(self) -> None:
        self.text, self.errors = "", []

    def format_errors(self) -> str:
        return "; ".join(self.errors[:2]) or "llama.cpp logged no error"


_lock = threading.Lock()
_active_logs: list[NativeLog] = []
_previous_callback, _previous_user_data = llama_cpp.llama_log_callback(), ctypes.c_void_p()


def _append_message(level: int, message: bytes, _user_data: object) -> None:
    text = message.decode(errors="replace")
    for log in _active_logs.copy():
        log.text += text
        if level == _LOG_LEVEL_ERROR:
            log.errors.append(text.strip())


_callback = llama_cpp.llama_log_callback(_append_message)


@contextmanager
def capture_native_log() -> Iterator[NativeLog]:
    """Collect the messages logged during the block. The last active block to exit restores the previous callback."""
    with _lock:
        if not _active_logs:
            llama_cpp.llama_log_get(ctypes.byref(_previous_callback), ctypes.byref(_previous_user_data))
            llama_cpp.llama_log_set(_callback, None)
        _active_logs.append(log := NativeLog())
    try:
        yield log
    finally:
        with _lock:
            _active_logs.remove(log)
            if not _active_logs:
                llama_cpp.llama_log_set(_previous_callback, _previous_user_data)
