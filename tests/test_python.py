"""The Python API: the examples of docs/python.md, custom networks, and `check_network`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.env_checker import check_env
from torch import nn

import memq
from memq.config.parsing import parse_overrides
from memq.errors import InputError
from memq.networks.check import uses_memory_setting
from memq.networks.registry import build_network
from memq.networks.settings import NETWORKS, NetworkSettings
from memq.training.run_spec import RunSpec
from tests.support.commands import run_memq
from tests.support.components import Components
from tests.support.configs import make_config
from tests.support.saved_runs import build_report, save_run

MANUAL = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
TRAINING_EXAMPLE, NETWORK_EXAMPLE, BASELINES_EXAMPLE = re.findall(
    r"```python\n(.*?)```", MANUAL, re.DOTALL
)
FORMAT_1_RUN = Path(__file__).parent / "data" / "release-0.1.0-run"
SMALL_SETTINGS = NetworkSettings(filters=2, units=8, stack=3, memory=2)


def execute_example(source):
    """Execute `source`, and return its global variables."""
    namespace = {}
    exec(source, namespace)
    return namespace


GRUNet = execute_example(NETWORK_EXAMPLE)["GRUNet"]


def test_documented_script_trains_documented_network(tmp_path):
    assert len(NETWORK_EXAMPLE.splitlines()) < 40
    (tmp_path / "my_net.py").write_text(NETWORK_EXAMPLE)
    debug_arguments = 'net=my_net.GRUNet, preset="debug", device="cpu", seed=1'
    script = "import my_net\n" + TRAINING_EXAMPLE.replace(
        'net="rmqn", seed=1, steps=200_000', debug_arguments
    )
    script += "print(run, [row['size'] for row in rows])"
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.endswith("runs/i-maze-grunet [None, 20, 60]\n")
    assert re.search(r"^(True|False) \[[^]]+\] None$", output, re.MULTILINE)

    run_path = tmp_path / "runs" / "i-maze-grunet"
    stored_results = json.loads((run_path / "evaluation.json").read_text())["rows"]
    assert json.loads(run_memq("eval", run_path, "--json", cwd=tmp_path).stdout) == stored_results
    blank_memory_result = run_memq("eval", run_path, "--blank-memory", cwd=tmp_path)
    assert "ignores settings.memory" in blank_memory_result.stderr
    [line] = run_memq("eval", run_path).stderr.splitlines()
    assert "there is no module my_net" in line


@pytest.fixture
def module_file(tmp_path, monkeypatch):
    """The path of the importable module `edited_net`, for the test to write."""
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "edited_net.py"
    sys.modules.pop("edited_net", None)


def test_edited_network_blocks_resume_and_splits_report_groups(tmp_path, module_file):
    module_file.write_text(NETWORK_EXAMPLE)
    overrides = ["task=i-maze", "preset=debug", "device=cpu", "net=edited_net:GRUNet"]
    spec = RunSpec((parse_overrides(overrides),))
    run = save_run(tmp_path / "first", "net=edited_net:GRUNet")
    module_file.write_text(f"# A comment.\n\n{NETWORK_EXAMPLE}")
    spec.resolve_for_resume(run)

    module_file.write_text(NETWORK_EXAMPLE.replace(".relu()", ".tanh()"))
    with pytest.raises(InputError, match="has been edited since"):
        spec.resolve_for_resume(run)
    save_run(tmp_path / "second", "net=edited_net:GRUNet seed=1")
    [rendered] = build_report(tmp_path).sections
    outdated_group, current_group = rendered.section.groups
    [warning] = outdated_group.runs[0].notes
    assert "has been edited" in warning
    assert not current_group.runs[0].notes


@pytest.mark.parametrize(
    ("code", "message"),
    [("import absent", "no module absent"), ("\n1 / 0", "line 2"), ("def", "SyntaxError.*line 1")],
)
def test_check_network_reports_import_error(module_file, code, message):
    module_file.write_text(code)
    with pytest.raises(InputError, match=message):
        memq.check_network("edited_net:Net")


def test_custom_network_with_plain_head_trains_in_bf16(module_file):
    source_before_head, _, _ = NETWORK_EXAMPLE.partition("        with torch")
    module_file.write_text(source_before_head + "        return self.q(features)")
    components = Components(make_config("net=edited_net:GRUNet"))
    components.learner.bf16 = True
    components.act()
    assert components.train(components.fetch()).updates


def test_uses_memory_setting_detects_resizable_memory(module_file):
    module_file.write_text(NETWORK_EXAMPLE)
    assert not uses_memory_setting("edited_net:GRUNet", SMALL_SETTINGS, (8, 8, 3))
    assert uses_memory_setting("frmqn", SMALL_SETTINGS, (8, 8, 3))


def test_policy_matches_evaluation():
    policy = memq.load_policy(FORMAT_1_RUN)
    env = gymnasium.make("memq/IMaze-v0", split="valid")
    returns = np.zeros((10, 4))
    for map_index, yaw_index in np.ndindex(returns.shape):
        frame, _ = env.reset(options={"map": map_index, "yaw": 90 * yaw_index})
        policy.reset()
        first_action = policy.act(frame)
        first_q_values = policy.q_values.tolist()
        policy.reset()
        action = policy.act(frame)
        assert (action, policy.q_values.tolist()) == (first_action, first_q_values)
        while True:
            frame, reward, terminated, truncated, _ = env.step(action)
            returns[map_index, yaw_index] += reward
            if terminated or truncated:
                break
            action = policy.act(frame)
        assert policy.q_values.tolist() != first_q_values
    assert returns.mean() == pytest.approx(memq.evaluate(FORMAT_1_RUN, split="valid")[0]["reward"])
    with pytest.raises(ValueError, match="uint8"):
        policy.act(frame / 255)


@pytest.mark.parametrize("net", NETWORKS)
def test_builtin_network_passes_check_and_policy_exposes_attention(net):
    network = build_network(net, SMALL_SETTINGS, (8, 8, 3))
    memq.check_network(network, (8, 8, 3))
    policy = memq.Policy(network, (8, 8, 3))
    for brightness in range(4):
        policy.act(np.full((8, 8, 3), brightness, np.uint8))
    if net in ("dqn", "drqn"):
        assert policy.attention is None
    else:
        assert policy.attention.shape == (2,)


class WithDropout(GRUNet):
    def encode(self, frames):
        return nn.functional.dropout(super().encode(frames), 0.2)


class WithBatchNorm(GRUNet):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.encoder.first = nn.Sequential(self.encoder.first, nn.BatchNorm2d(2))
        self.encoder.first.weight = self.encoder.first[0].weight


class MixingEpisodes(GRUNet):
    def advance(self, encoded, state):
        return super().advance(encoded + encoded.mean(dim=0), state)


class NonTupleState(GRUNet):
    def initial_state(self, batch):
        return super().initial_state(batch)[0]


class FourActions(GRUNet):
    def head(self, features):
        return super().head(features)[:, :4]


class AttendingToCurrentFrame(GRUNet):
    def attention(self, state):
        return torch.ones(1, 1)


class DetachedEncoder(GRUNet):
    def unroll(self, encoded, sequences):
        return super().unroll(encoded.detach(), sequences)


@pytest.mark.parametrize(
    ("network_class", "message"),
    [
        (WithDropout, "different Q-values"),
        (MixingEpisodes, "different Q-values"),
        (WithBatchNorm, "changes a buffer"),
        (NonTupleState, "tuple of tensors"),
        (FourActions, r"shape \(1, 6\), not \(1, 4\)"),
        (AttendingToCurrentFrame, "without the current one"),
        (DetachedEncoder, "a different gradient"),
    ],
)
def test_check_network_reports_contract_violation(network_class, message):
    torch.manual_seed(0)
    with pytest.raises(InputError, match=f"{network_class.__name__} .*{message}"):
        memq.check_network(network_class(SMALL_SETTINGS, (8, 8, 3), 6), (8, 8, 3))


@pytest.mark.parametrize(
    ("net", "message"),
    [
        ("my_net.GRUNet", "A custom network is MODULE:CLASS"),
        ("no.such:Net", "there is no module no;"),
        ("os:system", "system is not a subclass of memq.QNetwork"),
        ("memq:QNetwork", "does not implement advance, encode"),
        (type("Net", (GRUNet,), {"__module__": "__main__"}), "not in the main script"),
    ],
)
def test_train_rejects_invalid_network_before_writing(tmp_path, net, message):
    with pytest.raises(InputError, match=message):
        memq.train("i-maze", net=net, device="cpu", out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_stable_baselines3_trains():
    example_model = execute_example(BASELINES_EXAMPLE)["model"]
    assert example_model.logger.name_to_value["train/n_updates"] > 0
    assert example_model.ep_info_buffer

    env = gymnasium.make("memq:memq/IMaze-v0")
    with pytest.warns(UserWarning, match="36x36"):
        check_env(env)
    model = DQN("MlpPolicy", env, buffer_size=500, learning_starts=20, seed=0)
    initial_weights = nn.utils.parameters_to_vector(model.q_net.parameters()).clone()
    model.learn(100)
    assert not torch.equal(nn.utils.parameters_to_vector(model.q_net.parameters()), initial_weights)
