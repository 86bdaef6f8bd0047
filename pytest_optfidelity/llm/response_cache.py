"""The recorded answers: one JSON file for each call, at MODEL/PROBLEM/PROMPT.SAMPLE.KEY.json."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import (
    FAILURE_FINISH_REASONS,
    Call,
    GenerationError,
    ModelIdentity,
    ModelRevision,
    Request,
)
from pytest_optfidelity.util.files import open_atomic_writer, read_text_file

CACHE_FORMAT_VERSION = 1
_KEY_LENGTH = 20
_UNSAFE_NAME_CHARACTERS = re.compile(r"[^\w.-]+")
_MAX_NAME_LENGTH = 60
# A subdirectory of MODEL/PROBLEM, for the entries that another revision of the model replaced.
_SUPERSEDED_DIRECTORY = "superseded"


@dataclass(frozen=True, slots=True)
class CacheEntry:
    call: Call
    fingerprint: str | None
    has_explicit_limit: bool

    def matches_revision(self, identity: ModelIdentity, revision: ModelRevision) -> bool:
        if self.fingerprint is not None:
            return revision.fingerprint in (None, self.fingerprint)
        return revision.served_name is None or self.call.model in (None, identity.model, revision.served_name)


class ResponseCache:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        # Indexed by key alone, so that renaming a problem or a prompt keeps its entries.
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in directory.glob("*/*/*.json"):
            self._paths[path.stem.rpartition(".")[2]].append(path)
        self._new_paths: dict[str, Path] = {}
        self._locks: dict[str, threading.Lock] = {}
        self._undrained_paths: list[Path] = []

    def get_lock(self, identity: ModelIdentity, request: Request) -> threading.Lock:
        """Return the lock for `identity` and `request`.

        Holding it from lookup to store deduplicates concurrent requests.
        """
        return self._locks.setdefault(compute_cache_key(identity, request), threading.Lock())

    def find_new_entry(self, identity: ModelIdentity, request: Request) -> CacheEntry | None:
        """Return the entry that this run stored for `identity` and `request`, or None."""
        path = self._new_paths.get(compute_cache_key(identity, request))
        return _read_entry(path, identity, request) if path else None

    def find_entry(self, identity: ModelIdentity, request: Request) -> CacheEntry | None:
        """Return an earlier run's entry for `identity` and `request`, with current or previous default parameters."""
        if path := self._find_path(identity, request):
            entry = _read_entry(path, identity, request)
        elif identity.previous_parameters and (
            path := self._find_path(identity, request, identity.previous_parameters)
        ):
            if (entry := _read_entry(path, identity, request)).has_explicit_limit:
                return None
        else:
            return None
        return None if entry.call.finish_reason in FAILURE_FINISH_REASONS else entry

    def find_superseded_entry(
        self, identity: ModelIdentity, request: Request, revision: ModelRevision
    ) -> CacheEntry | None:
        """Return the archived entry of `revision` for `identity` and `request`, or None."""
        if (path := self._find_path(identity, request)) is None:
            return None
        paths = sorted((path.parent / _SUPERSEDED_DIRECTORY).glob(f"{compute_cache_key(identity, request)}.*.json"))
        entries = (_read_entry(path, identity, request) for path in paths)
        return next((entry for entry in entries if entry.matches_revision(identity, revision)), None)

    def supersede_entry(self, identity: ModelIdentity, request: Request) -> None:
        """Archive the entry for `identity` and `request`, before another revision's entry replaces it."""
        if path := self._find_path(identity, request):
            entry = _read_entry(path, identity, request)
            suffix = sha256(str(entry.fingerprint or entry.call.model).encode()).hexdigest()[:8]
            name = f"{compute_cache_key(identity, request)}.{suffix}.json"
            self._write_file(path.parent / _SUPERSEDED_DIRECTORY / name, read_text_file(path))

    def store_call(self, identity: ModelIdentity, request: Request, revision: ModelRevision, call: Call) -> None:
        # Texts are stored as lists of lines, so that their diffs are readable.
        document = {
            "version": CACHE_FORMAT_VERSION,
            **{name: getattr(identity, name) for name in ("endpoint", "model", "parameters")},
            **({"explicit_max_tokens": identity.explicit_max_tokens} if identity.explicit_max_tokens else {}),
            "revision": revision.fingerprint,
            "sample": request.sample,
            "messages": [
                {"role": message["role"], "lines": message["content"].split("\n")} for message in request.messages
            ],
            "answer": call.text.split("\n"),
            "call": {name: getattr(call, name) for name in call.__slots__ if name not in ("text", "messages")},
        }
        key = compute_cache_key(identity, request)
        # Every file with this key is replaced, because a replay can read any of them.
        for path in self._paths.get(key) or [self._build_path(identity, request, key)]:
            self._write_file(path, json.dumps(document, indent=2, ensure_ascii=False) + "\n")
        self._new_paths[key] = path

    def drain_new_files(self) -> dict[str, str]:
        """Return the relative path and text of each file written since the previous call."""
        paths = [self._undrained_paths.pop() for _ in range(len(self._undrained_paths))]
        return {path.relative_to(self._directory).as_posix(): read_text_file(path) for path in paths}

    def _find_path(
        self, identity: ModelIdentity, request: Request, parameters: Mapping[str, Any] | None = None
    ) -> Path | None:
        key = compute_cache_key(replace(identity, parameters=parameters) if parameters else identity, request)
        if not (paths := self._paths.get(key)):
            return None
        return path if (path := self._build_path(identity, request, key)) in paths else min(paths)

    def _build_path(self, identity: ModelIdentity, request: Request, key: str) -> Path:
        names = identity.model, request.problem, request.prompt
        safe_names = (_UNSAFE_NAME_CHARACTERS.sub("_", name)[-_MAX_NAME_LENGTH:].strip(".") or "_" for name in names)
        return self._directory / f"{'/'.join(safe_names)}.{request.sample}.{key}.json"

    def _write_file(self, path: Path, text: str) -> None:
        write_cache_file(self._directory, path.relative_to(self._directory).as_posix(), text)
        self._undrained_paths.append(path)


def write_cache_file(directory: Path, relative_path: str, text: str) -> None:
    try:
        with open_atomic_writer(directory / relative_path) as file:
            file.write(text)
    except OSError as error:
        raise SetupError(f"cannot record an answer in {directory}: {error.strerror}") from None


def compute_cache_key(identity: ModelIdentity, request: Request) -> str:
    """Return the hash of `identity` and `request` in an entry's file name. It is part of the stored format."""
    endpoint = identity.unredacted_endpoint or identity.endpoint
    fields = [endpoint, identity.model, request.messages, identity.parameters, request.sample]
    return sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:_KEY_LENGTH]


def _read_entry(path: Path, identity: ModelIdentity, request: Request) -> CacheEntry:
    """Read the entry at `path`.

    Raise `GenerationError` if it is corrupt, since a cache miss would repeat a paid request.
    """
    try:
        document: dict[str, Any] = json.loads(read_text_file(path))
        if document["version"] != CACHE_FORMAT_VERSION:
            raise GenerationError(
                f"{path} has unsupported format version {document['version']}; upgrade pytest-optfidelity"
            )
        call = Call("\n".join(document["answer"]), messages=request.messages, **document["call"])
        if call.endpoint == identity.unredacted_endpoint:
            call = replace(call, endpoint=identity.endpoint)
        return CacheEntry(call, document["revision"], "explicit_max_tokens" in document)
    except SetupError, ValueError, KeyError, TypeError:
        raise GenerationError(f"{path} is corrupt; restore it, or delete it to repeat the request") from None
