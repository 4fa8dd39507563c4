"""Atomic writes, downloads, YAML loading, and the base class of settings."""
