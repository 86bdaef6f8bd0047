"""Inlines the page's data, scripts and styles in one file that needs no network."""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import batched
from pathlib import Path
from string import Template

from pytest_optfidelity.reporting.analysis.run_analysis import RunAnalysis
from pytest_optfidelity.reporting.html.page_data import build_page_data

_DIRECTORY = Path(__file__).parent
# The scripts share one scope, and run in this order.
_SCRIPTS = (
    "dom data table_export tables figure_export labels charts math row_comparison answer_text models answer "
    "answer_list navigation outcome study faults main"
)
_STYLES = "theme layout tables charts answer"
# The browser decompresses only the bundle of the answer that is opened.
_BUNDLE_SIZE = 100


def render_page(analysis: RunAnalysis, record_lines: Iterable[str]) -> Iterator[str]:
    """Yield the page in chunks. `record_lines` has the JSON of each row of the analyzed table."""
    script = "\n".join(_read_asset(f"scripts/{name}.js") for name in _SCRIPTS.split())
    style = "\n".join(_read_asset(f"styles/{name}.css") for name in _STYLES.split())
    page_data = build_page_data(analysis) | {"bundle_size": _BUNDLE_SIZE}
    values = {
        "outcome": analysis.headline.status,
        "script": script,
        "script_hash": _hash_asset(script),
        "style": style,
        "style_hash": _hash_asset(style),
        # Without `<`, no text can close the script element that contains it.
        "data": json.dumps(page_data, separators=(",", ":"), allow_nan=False, default=_get_fields).replace(
            "<", "\\u003c"
        ),
    }
    head, tail = (Template(part).substitute(values) for part in _read_asset("page.html").split("$bundles"))
    yield head
    for lines in batched(record_lines, _BUNDLE_SIZE, strict=False):
        # Compression stores a prompt or a reference that adjacent records share only once.
        bundle = b64encode(zlib.compress("\n".join(lines).encode(), 1)).decode()
        yield f'<script type="application/octet-stream" class="bundle">{bundle}</script>\n'
    yield tail


def _get_fields(instance: object) -> dict[str, object]:
    return {name: getattr(instance, name) for name in type(instance).__match_args__}  # type: ignore[attr-defined]


def _read_asset(name: str) -> str:
    return (_DIRECTORY / name).read_text("utf-8")


def _hash_asset(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()
