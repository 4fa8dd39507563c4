"""Output paths of a command that `ray job submit` runs."""

import os
from pathlib import Path


def is_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def resolve_output_path(path: Path) -> Path:
    """Expand `path`. In a job it is relative to the home directory: Ray deletes the working one."""
    return Path.home() / path.expanduser() if is_ray_job() else path.expanduser()
