"""Creates or updates the IAM roles of the AWS clusters' instances: memq-head and memq-worker."""

import argparse
import contextlib
import json
import sys

import boto3
from botocore.exceptions import BotoCoreError, ClientError


def make_statement(actions: list[str], resources: list[str], condition: dict | None = None) -> dict:
    """Return an IAM statement that allows `actions` on `resources`, if `condition` holds."""
    statement = {"Effect": "Allow", "Action": actions, "Resource": resources}
    return statement | ({"Condition": condition} if condition else {})


def format_policy(statements: list[dict]) -> str:
    """Return the JSON policy document that contains `statements`."""
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def make_pull_statements(account: str) -> list[dict]:
    """Return the statements that allow pulling memq's images from the registry of `account`."""
    read_actions = ["ecr:BatchGetImage", "ecr:DescribeRepositories", "ecr:GetDownloadUrlForLayer"]
    return [
        make_statement(["ecr:GetAuthorizationToken"], ["*"]),
        make_statement(read_actions, [f"arn:aws:ecr:*:{account}:repository/memq"]),
    ]


def make_autoscaler_statements(account: str) -> list[dict]:
    """Return the statements that Ray's autoscaler needs to launch and terminate workers."""
    at_launch = {"StringEquals": {"ec2:CreateAction": "RunInstances"}}
    launched_by_ray = {"Null": {"ec2:ResourceTag/ray-cluster-name": "false"}}
    for_spot = {"StringEquals": {"iam:AWSServiceName": "spot.amazonaws.com"}}
    return [
        make_statement(["ec2:Describe*", "ec2:RunInstances"], ["*"]),
        make_statement(["ec2:CreateTags"], ["*"], at_launch),
        make_statement(["ec2:CreateTags", "ec2:TerminateInstances"], ["*"], launched_by_ray),
        make_statement(["iam:PassRole"], [f"arn:aws:iam::{account}:role/memq-worker"]),
        # Needed for an account's first spot instance.
        make_statement(["iam:CreateServiceLinkedRole"], ["*"], for_spot),
        # Needed to resolve ImageId.
        make_statement(["ssm:GetParameters"], ["arn:aws:ssm:*::parameter/aws/service/*"]),
    ]


def make_sync_statement(bucket: str) -> dict:
    """Return the statement that allows syncing runs to the S3 `bucket`."""
    actions = ["ListBucket", "GetObject", "PutObject", "DeleteObject", "AbortMultipartUpload"]
    arn = f"arn:aws:s3:::{bucket}"
    return make_statement([f"s3:{action}" for action in actions], [arn, f"{arn}/*"])


def create_role(name: str, statements: list[dict]) -> None:
    """Create or update the role `name` with `statements`, and an instance profile for it."""
    iam = boto3.client("iam")
    principal = {"Service": "ec2.amazonaws.com"}
    trust_policy = format_policy(
        [{"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}]
    )
    with contextlib.suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust_policy)
    iam.put_role_policy(RoleName=name, PolicyName="memq", PolicyDocument=format_policy(statements))
    with contextlib.suppress(iam.exceptions.EntityAlreadyExistsException):
        iam.create_instance_profile(InstanceProfileName=name)
    if not iam.get_instance_profile(InstanceProfileName=name)["InstanceProfile"]["Roles"]:
        iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)


def main() -> None:
    """Create both roles, for the buckets named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "buckets", nargs="*", metavar="BUCKET", help="every S3 bucket that runs may be synced to"
    )
    buckets = [uri.removeprefix("s3://").split("/")[0] for uri in parser.parse_args().buckets]
    try:
        account = boto3.client("sts").get_caller_identity()["Account"]
        worker_statements = make_pull_statements(account)
        head_statements = [
            *worker_statements,
            *make_autoscaler_statements(account),
            *map(make_sync_statement, buckets),
        ]
        create_role("memq-worker", worker_statements)
        create_role("memq-head", head_statements)
    except (BotoCoreError, ClientError) as error:
        sys.exit(f"memq: error: cannot create the roles: {error}")
    print(f"The roles are ready. Runs may be synced to {', '.join(buckets) or 'no bucket'}.")


if __name__ == "__main__":
    main()
