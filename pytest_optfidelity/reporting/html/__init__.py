"""Builds report.html from the run's statistics and the inlined scripts and style sheets."""
