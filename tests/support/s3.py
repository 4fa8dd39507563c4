"""Restricts boto3 to a test's own server."""

import os


def configure_boto3(endpoint_url, monkeypatch):
    """Send all requests to `endpoint_url`, with dummy credentials and no metadata lookup."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ENDPOINT_URL": endpoint_url,
        "ACCESS_KEY_ID": "none",
        "SECRET_ACCESS_KEY": "none",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
