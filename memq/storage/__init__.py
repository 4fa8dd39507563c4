"""The run directory: checkpoints, metrics, S3 sync and migrations."""
