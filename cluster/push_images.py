"""Builds memq's images, and pushes them to the private registry of your AWS account.

They contain Mojang's code, so do not publish them. Arguments are forwarded to `docker build`.
"""

import argparse
import base64
import shutil
import subprocess
import sys
from pathlib import Path

import boto3
import yaml
from botocore.exceptions import BotoCoreError, ClientError

ROOT = Path(__file__).resolve().parents[1]
DEVICES = ("cpu", "gpu")


def run_docker(*arguments: str, stdin: bytes | None = None) -> None:
    """Run `docker` with `arguments` in the checkout's root, and exit if it fails."""
    if subprocess.run(["docker", *arguments], input=stdin, cwd=ROOT).returncode:
        sys.exit(f"memq: error: `docker {arguments[0]}` failed")


def push_images(region: str, build_options: list[str]) -> None:
    """Build the CPU and GPU images with `build_options`, and push them to ECR in `region`."""
    ecr = boto3.client("ecr", region_name=region)
    try:
        [repository] = ecr.describe_repositories(repositoryNames=["memq"])["repositories"]
    except ecr.exceptions.RepositoryNotFoundException:
        repository = ecr.create_repository(repositoryName="memq")["repository"]
    repository_uri = repository["repositoryUri"]

    # Both are built before either is pushed, so a failed build cannot leave mismatched images.
    for device in DEVICES:
        run_docker(
            "build",
            "--file=docker/Dockerfile",
            "--platform=linux/amd64",
            f"--build-arg=DEVICE={device}",
            f"--tag={repository_uri}:{device}",
            *build_options,
            ".",
        )
    token = ecr.get_authorization_token()["authorizationData"][0]["authorizationToken"]
    password = base64.b64decode(token).removeprefix(b"AWS:")
    registry = repository_uri.split("/")[0]
    run_docker("login", "--username=AWS", "--password-stdin", registry, stdin=password)
    for device in DEVICES:
        run_docker("push", f"{repository_uri}:{device}")


def main() -> None:
    """Push the images to the region that cluster/config.yaml names."""
    _, build_options = argparse.ArgumentParser(description=__doc__).parse_known_args()
    if not shutil.which("docker"):
        sys.exit("memq: error: building the images needs Docker")
    region = yaml.safe_load((ROOT / "cluster/config.yaml").read_text())["provider"]["region"]
    try:
        push_images(region, build_options)
    except (BotoCoreError, ClientError) as error:
        sys.exit(f"memq: error: cannot use the registry in {region}: {error}")


if __name__ == "__main__":
    main()
