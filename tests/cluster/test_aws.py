"""The AWS cluster configs, create_roles.py and push_images.py, against moto."""

import os
import runpy
import shlex
import sys
from fnmatch import fnmatchcase

import boto3
import pytest
import yaml
from botocore.client import BaseClient
from moto import mock_aws
from ray.autoscaler._private import commands
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider

from tests.cluster.docs import ROOT, find_documented_command

ACCOUNT = "123456789012"
REGISTRY = f"{ACCOUNT}.dkr.ecr.us-west-2.amazonaws.com"


@pytest.fixture(autouse=True)
def mock_account(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray writes a key there
    monkeypatch.chdir(ROOT)
    with mock_aws():
        yield


@pytest.fixture
def run_script(monkeypatch):
    """A function that runs a `python SCRIPT ...` command line in this process."""

    def run_script(line):
        _, *arguments = shlex.split(line)
        monkeypatch.setattr(sys, "argv", arguments)
        runpy.run_path(arguments[0], run_name="__main__")

    return run_script


def is_allowed(profile, action, resource="*"):
    """Return whether `profile`'s role allows `action` on `resource`, ignoring conditions."""
    iam = boto3.client("iam")
    [role] = iam.get_instance_profile(InstanceProfileName=profile)["InstanceProfile"]["Roles"]
    policy = iam.get_role_policy(RoleName=role["RoleName"], PolicyName="memq")["PolicyDocument"]
    return any(
        any(fnmatchcase(action, pattern) for pattern in statement["Action"])
        and any(fnmatchcase(resource, pattern) for pattern in statement["Resource"])
        for statement in policy["Statement"]
    )


@pytest.mark.filterwarnings("ignore:Could not find AMI")  # moto does not resolve ImageId
@pytest.mark.parametrize("file", ["config.yaml", "builtin.yaml"])
def test_aws_cluster_exposes_only_ssh_and_head_role_can_scale(file, run_script, monkeypatch):
    run_script(find_documented_command("python cluster/create_roles.py"))
    config = yaml.safe_load((ROOT / "cluster" / file).read_text())
    config = commands._bootstrap_config(config, no_config_cache=True)
    head, worker = (config["available_node_types"][node_type] for node_type in ("head", "worker"))
    assert head["resources"]["GPU"] == 1
    assert "GPU" not in worker["resources"]
    assert worker["min_workers"] == 0 < worker["max_workers"]

    provider = AWSNodeProvider(config["provider"], config["cluster_name"])
    [head_id] = provider.create_node(head["node_config"], {}, 1)
    ec2 = boto3.resource("ec2", region_name=config["provider"]["region"])
    [group] = ec2.Instance(head_id).security_groups
    rules = ec2.SecurityGroup(group["GroupId"]).ip_permissions
    public_rules = [rule for rule in rules if rule["IpRanges"] or rule["Ipv6Ranges"]]
    assert [(rule["FromPort"], rule["ToPort"]) for rule in public_rules] == [(22, 22)]
    assert ec2.Instance(head_id).iam_instance_profile["Arn"].endswith("/memq-head")

    # Record the API calls that the autoscaler makes from the head.
    api_calls = set()
    make_api_call = BaseClient._make_api_call

    def record_api_call(client, name, arguments):
        api_calls.add(name)
        return make_api_call(client, name, arguments)

    with monkeypatch.context() as patch:
        patch.setattr(BaseClient, "_make_api_call", record_api_call)
        [worker_id] = provider.create_node(worker["node_config"], {}, 1)
        nodes = provider.non_terminated_nodes({})
        provider.set_node_tags(worker_id, {"ray-node-status": "up-to-date"})
        provider.terminate_nodes(nodes)
    assert "RunInstances" in api_calls
    assert [name for name in api_calls if not is_allowed("memq-head", f"ec2:{name}")] == []
    parameter = worker["node_config"]["ImageId"].removeprefix("resolve:ssm:")
    assert is_allowed(
        "memq-head", "ssm:GetParameters", f"arn:aws:ssm:us-west-2::parameter{parameter}"
    )

    assert ec2.Instance(worker_id).instance_lifecycle == "spot"
    # The head may terminate only instances with this tag.
    assert "ray-cluster-name" in {tag["Key"] for tag in ec2.Instance(worker_id).tags}
    assert ec2.Instance(head_id).state["Name"] == "terminated"


def test_both_roles_pull_images_and_only_head_accesses_named_buckets(run_script):
    run_script("python cluster/create_roles.py old")
    run_script("python cluster/create_roles.py s3://mine/runs")
    config = yaml.safe_load((ROOT / "cluster/config.yaml").read_text())
    head, worker = (
        config["available_node_types"][node_type]["node_config"]["IamInstanceProfile"]["Name"]
        for node_type in ("head", "worker")
    )
    repository = f"arn:aws:ecr:us-west-2:{ACCOUNT}:repository/memq"
    for role in (head, worker):
        assert is_allowed(role, "ecr:BatchGetImage", repository)
        assert not is_allowed(role, "ecr:PutImage", repository)
        assert not is_allowed(role, "s3:PutObject", "arn:aws:s3:::old/runs/file")
    assert is_allowed(head, "s3:ListBucket", "arn:aws:s3:::mine")
    assert is_allowed(head, "s3:PutObject", "arn:aws:s3:::mine/runs/file")
    assert is_allowed(head, "iam:PassRole", f"arn:aws:iam::{ACCOUNT}:role/{worker}")
    assert not is_allowed(head, "iam:PassRole", f"arn:aws:iam::{ACCOUNT}:role/admin")
    assert not is_allowed(worker, "s3:GetObject", "arn:aws:s3:::mine/runs/file")
    assert not is_allowed(worker, "ec2:RunInstances")


def test_push_images_pushes_to_private_registry(run_script, fake_programs):
    fake_programs.add("docker")
    run_script(
        find_documented_command("python cluster/push_images.py")
        + " --build-context 'game=/my game'"
    )
    *builds, login, push_cpu, push_gpu = fake_programs.read_calls("docker")
    for device, build, push in zip(("cpu", "gpu"), builds, (push_cpu, push_gpu), strict=True):
        image = f"{REGISTRY}/memq:{device}"
        assert {f"--build-arg=DEVICE={device}", f"--tag={image}"} < set(build["argv"])
        assert build["argv"][-3:] == ["--build-context", "game=/my game", "."]
        assert push["argv"] == ["docker", "push", image]
    assert login["argv"][-1] == REGISTRY
    assert login["stdin"] == f"{ACCOUNT}-auth-token"

    ecr = boto3.client("ecr", region_name="us-west-2")
    with pytest.raises(ecr.exceptions.RepositoryPolicyNotFoundException):  # it is private
        ecr.get_repository_policy(repositoryName="memq")


def test_push_images_pushes_nothing_after_failed_build_and_can_be_retried(
    run_script, fake_programs
):
    fake_programs.add("docker", "sys.exit('--build-arg=DEVICE=gpu' in sys.argv)")
    with pytest.raises(SystemExit, match="`docker build` failed"):
        run_script("python cluster/push_images.py")
    assert [call["argv"][1] for call in fake_programs.read_calls("docker")] == ["build", "build"]
    fake_programs.add("docker")
    run_script("python cluster/push_images.py")
    assert fake_programs.read_calls("docker")[-1]["argv"][1] == "push"


@pytest.mark.parametrize("script", ["create_roles.py", "push_images.py"])
def test_scripts_report_missing_credentials_before_any_work(
    script, run_script, fake_programs, monkeypatch
):
    fake_programs.add("docker")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(SystemExit, match=r"memq: error: .* Unable to locate credentials"):
        run_script(f"python cluster/{script}")
    assert not fake_programs.read_calls("docker")
