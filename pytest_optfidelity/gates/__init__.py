"""Evaluates records against contracts, suite thresholds and a baseline."""
