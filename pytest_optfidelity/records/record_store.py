"""Stores the records of a run without keeping their texts in memory."""

import json
import os
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from io import FileIO
from tempfile import TemporaryFile
from typing import Any, Literal

from pytest_optfidelity.records.record import Record


class RecordStore:
    """Spools each record's JSON to a temporary file, and keeps only `Record.drop_texts()` in memory."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        # Each record's JSON is at a slice of the spool or, if the disk was full, compressed in memory.
        self._entries: dict[tuple[str, str, str, int], tuple[Record, slice | bytes]] = {}
        self._flags: dict[str, Any] = {}
        for record in records:
            self.add_record(record)

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def _spool(self) -> FileIO:
        spool = TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, spool.close)
        return spool

    def add_record(self, record: Record) -> None:
        """Store `record`, replacing any earlier record of the same sample."""
        self._entries[record.sort_key] = record.drop_texts(), self._write_json(record.to_json().encode())

    def set_flag(self, name: Literal["run_stopped", "rerun"]) -> None:
        """Set the boolean field `name` to true in every record.

        Used for fields that are known only at the end of the run.
        """
        self._flags[name] = True

    def get_records(self) -> list[Record]:
        records = [self._entries[key][0] for key in sorted(self._entries)]
        return [replace(record, **self._flags) for record in records] if self._flags else records

    def iterate_lines(self) -> Iterator[str]:
        """Yield the complete JSON of each record, in the order of `get_records`."""
        for key in sorted(self._entries):
            if isinstance(location := self._entries[key][1], bytes):
                line = zlib.decompress(location).decode()
            else:
                self._spool.seek(location.start)
                line = self._spool.read(location.stop - location.start).decode()
            yield json.dumps(json.loads(line) | self._flags) if self._flags else line

    def _write_json(self, content: bytes) -> slice | bytes:
        with suppress(OSError):
            start = self._spool.seek(0, os.SEEK_END)
            if self._spool.write(content) == len(content):
                return slice(start, start + len(content))
        return zlib.compress(content, 1)
