"""Parsers for LP and MPS files, and an LP writer."""
