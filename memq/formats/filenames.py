"""Detect a map format from a file name."""


def is_task_file(name: str) -> bool:
    """Return whether `name` has the suffix of a YAML task file."""
    return name.lower().endswith((".yaml", ".yml"))


def is_archive(name: str) -> bool:
    """Return whether `name` has the suffix of a gzipped tar archive."""
    return name.lower().endswith((".tar.gz", ".tgz"))
