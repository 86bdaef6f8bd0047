"""Displays the count of completed answers while a test waits for its requests."""

from time import monotonic

import pytest

_LOG_INTERVAL_S = 15.0
_BAR_WIDTH = 12
# rich's live display would erase the current line, on which pytest prints its own progress.
_SAVE_CURSOR, _RESTORE_CURSOR, _ERASE_LINE_END = "\x1b7", "\x1b8", "\x1b[K"


class ProgressDisplay:
    """Renders a progress bar after the cursor on a terminal, and otherwise logs a progress line periodically."""

    def __init__(self, terminal: pytest.TerminalReporter | None, total_count: int) -> None:
        self._terminal, self._total_count = terminal, total_count
        self._last_log_time, self._is_drawn = monotonic(), False

    def display_progress(self, completed_count: int) -> None:
        text = f"{completed_count} of {self._total_count} answers received"
        if self._terminal and self._terminal.isatty():
            from rich.console import Console
            from rich.progress_bar import ProgressBar

            console, self._is_drawn = Console(no_color=not self._terminal.hasmarkup), True
            with console.capture() as capture:
                console.print(ProgressBar(self._total_count, completed_count, _BAR_WIDTH))
            # This bypasses pytest's writer, which would add the characters to the width of its line.
            print(f"{_SAVE_CURSOR} {capture.get()} {text}{_ERASE_LINE_END}{_RESTORE_CURSOR}", end="", flush=True)
        elif self._terminal and monotonic() - self._last_log_time > _LOG_INTERVAL_S:
            self._last_log_time = monotonic()
            self._terminal.write_line(f"optfidelity: {text}")

    def clear_line(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            print(_ERASE_LINE_END, end="", flush=True)
