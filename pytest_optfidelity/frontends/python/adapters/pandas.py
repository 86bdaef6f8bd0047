"""Preloads pandas, whose import takes ten times as long as a typical script."""

import pandas  # noqa: F401

from pytest_optfidelity.frontends.python.capture.session import CaptureSession


def install_hooks(session: CaptureSession) -> None:
    """Do nothing with `session`: this module only preloads pandas, which builds no model."""
