"""Adapters for modelling libraries.

Each module's `install_hooks` patches its library to report models to the session.
"""
