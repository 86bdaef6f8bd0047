"""User-facing exceptions. Each message is complete without a traceback."""

from os import PathLike


class SetupError(Exception):
    """A configuration error: a missing or invalid API key, extra, file or setting."""


class MissingLibraryError(SetupError):
    """Raised when a script imports a supported modelling library that is not installed."""


class SpecError(SetupError):
    """An invalid spec or reference file. `line` is 1-based, or None if the error has no location."""

    def __init__(self, path: str | PathLike[str], line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.cause}" if self.line else f"{self.path}: {self.cause}"


class UnreadableAnswer(Exception):
    """Raised when an answer cannot be parsed to a complete model.

    `line` is 1-based, and `text` is that line's content.
    """

    def __init__(self, cause: str, line: int | None = None, text: str = "") -> None:
        super().__init__(cause, line, text)
        self.cause, self.line, self.text = cause, line, text

    def __str__(self) -> str:
        quoted = self.text if len(self.text) <= 200 else self.text[:200] + "..."
        return (f"line {self.line}: " if self.line else "") + self.cause + (f": {quoted}" if quoted else "")


class AmbiguousAnswer(UnreadableAnswer):
    """Raised when an answer is well formed but has no unique interpretation. The verdict is `undecided`."""


class UnsupportedAnswer(AmbiguousAnswer):
    """Raised when an answer uses an unsupported language or construct, or exceeds a size limit."""


class InternalReaderError(AmbiguousAnswer):
    """Raised when a front end fails with an unexpected exception. The verdict is `undecided`."""


class IndexOutOfRange(UnreadableAnswer):
    """Raised when an answer references a parameter index that is not in the instance data."""
