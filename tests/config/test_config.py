"""Parsing settings, and resolving them with a preset."""

from pathlib import Path

import pytest
import yaml

from memq.config import parsing
from memq.config.parsing import FIELDS, parse_overrides, read_config_file
from memq.config.presets import get_preset_values
from memq.config.resolution import build_config, resolve_config
from memq.errors import InputError
from memq.networks.settings import NETWORKS
from memq.tasks.base import PresetContext
from memq.tasks.registry import BUILTIN_TASKS, get_task


def make_config(*layers):
    return resolve_config(
        *(parse_overrides(text.split()) for text in ("task=i-maze device=cpu", *layers))
    )


@pytest.mark.parametrize("preset", ["fast", "paper", "debug"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_preset_is_valid_and_round_trips_through_yaml(preset, device, tmp_path):
    for task in BUILTIN_TASKS:
        for net in NETWORKS:
            config = build_config(
                {"task": task, "net": net}
                | get_preset_values(get_task(task), PresetContext(preset, net, device))
            )
            (tmp_path / "config.yaml").write_text(yaml.safe_dump(config.model_dump()))
            assert build_config(read_config_file(tmp_path / "config.yaml")) == config
            if preset == "paper" or (preset, device) == ("fast", "cuda"):
                assert (config.network.filters, config.network.units) == (32, 256)


@pytest.mark.parametrize(
    ("settings", "reflect", "novelty"),
    [
        ("task=seq maps.source=paper", True, 0.02),
        ("task=seq maps.source=paper camera.kind=minecraft", False, 0.02),
        ("task=seq", False, 0.02),
        ("task=maps/seq.yaml", False, 0),
        ("task=pattern-matching maps.source=paper", False, 0),
        ("task=seq maps.source=paper preset=paper", False, 0),
    ],
)
def test_only_fast_maze_presets_enable_reflection_and_novelty(settings, reflect, novelty):
    config = make_config(settings)
    assert (config.maps.reflect, config.learner.novelty_bonus) == (reflect, novelty)


def test_paper_preset_matches_published_hyperparameters():
    config = make_config("preset=paper task=seq-indicator")
    learner = config.learner
    replay = config.replay
    assert (config.steps, config.window, config.eval.window) == (25_000_000, 10, 30)
    assert (replay.sampler, replay.capacity, replay.warmup_steps) == ("steps", 1_000_000, 50_000)
    assert (learner.batch_size, learner.batch_size / replay.ratio) == (32, 4)
    assert learner.optimizer == "rmsprop"
    assert (learner.learning_rate, learner.final_lr_fraction) == (5e-4, 1)
    assert learner.target_update_rate == pytest.approx(0.004, rel=0.01)
    dqn = make_config("preset=paper net=dqn")
    assert (dqn.steps, dqn.window, dqn.eval.window) == (15e6, 12, None)
    assert dqn.learner.learning_rate == 2.5e-4


def test_later_layer_overrides_earlier_layer_and_preset():
    config = make_config("preset=debug learner.learning_rate=1 seed=4", "learner.learning_rate=2")
    assert (config.network.units, config.seed, config.learner.learning_rate) == (16, 4, 2)


def test_budget_replaces_preset_budget_in_either_unit():
    configs = map(make_config, ("minutes=60", "steps=2e6", "steps=9000 minutes=1"))
    budgets = [(config.steps, config.minutes) for config in configs]
    assert budgets == [(None, 60), (2_000_000, None), (9000, 1)]


def test_preset_is_rejected_if_config_file_sets_every_key():
    all_values = {key: field.default for key, field in FIELDS.items()} | {
        "task": "seq",
        "steps": 9000,
    }
    with pytest.raises(InputError, match="preset=paper would change nothing"):
        resolve_config(all_values, {"preset": "paper"})


def test_paths_are_made_absolute():
    config = make_config("maps.source=1e3 maps.exclude=paper")
    assert (config.maps.source, config.maps.exclude) == (str(Path.cwd() / "1e3"), "paper")


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("learner.rat=1", "unknown setting 'learner.rat'. Did you mean 'learner.learning_rate'"),
        ("batch=1", "Did you mean 'learner.batch_size'"),
        ("step=1", "Did you mean 'steps'"),
        ("net=frmq", "unknown net 'frmq'. Did you mean 'frmqn'"),
        ("task=imaze", "Did you mean 'i-maze'"),
        ("learner.optimizer=adam", "Did you mean 'adamw'"),
        ("learner.discount=1.5", "learner.discount='1.5'.*nearest valid value is 1$"),
        ("network.memory=-2", "network.memory='-2'.*nearest valid value is 0$"),
        ("learner.learning_rate=fast", "learner.learning_rate='fast'.*number"),
        ("learner.learning_rate=nan", "learner.learning_rate='nan'.*finite"),
        ("actors=1.5", "actors='1.5'.*integer"),
        ("steps=0", "nearest valid value is 1$"),
        ("camera.width=1024 camera.height=1024 network.units=256", "over 500,000,000 weights"),
        ("steps", "not of the form KEY=VALUE"),
        ("steps=10", "replay.warmup_steps"),
        ("replay.sampler=steps", "needs a network.window"),
    ],
)
def test_invalid_setting_error_is_one_line_with_key(pair, message):
    with pytest.raises(InputError, match=message) as error:
        make_config(pair)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "data",
    [
        b"net: mqn\nsteps: 20000\nlearner:\n  learning_rate: 0.001\n  double_q: false\n",
        b"\xef\xbb\xbf# Title\r\n\r\n---\r\nNet: MQN\r\nsteps: 2e4\r\n"
        b"Learner:\r\n  Learning_Rate: 1e-3\r\n  double_q: no\r\n",
        b"net: 'mqn'\nsteps: 20_000\nlearner.learning_rate: 1.0e-03\n"
        b"learner: {double_q: False}\nreplay:\n",
        b"learner: {learning_rate: 0.001}\nnet: mqn\nsteps: 20000\nlearner: {double_q: false}",
    ],
)
def test_config_file_variants_parse_equally(tmp_path, data):
    (tmp_path / "c.yaml").write_bytes(data)
    expected = {
        "net": "mqn",
        "steps": 20_000,
        "learner.learning_rate": 0.001,
        "learner.double_q": False,
    }
    assert read_config_file(tmp_path / "c.yaml") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nlearner:\n  rat: 1", "line 3: unknown setting 'learner.rat'"),
        ("lerner:\n  learning_rate: 1", "line 1: unknown section 'lerner'. Did you mean 'learner'"),
        (
            "learner:\n  learning_rate: 1\nlearner.learning_rate: 2",
            "line 3: learner.learning_rate is set twice",
        ),
        ("seed: 1\nseed: 2", "line 2: seed is set twice"),
        ("learner:\n  rate: 1", "line 2: learner.rate was renamed to learner.learning_rate"),
        ("seed: [1, 2]", "seed takes a single value"),
        ("learner: 3", "expected 'key: value'"),
        ("steps=3", "expected 'key: value'"),
        ("seed: 1\n\tnet: dqn", "line 2: not valid YAML"),
        ("seed: !!python/object/apply:os.getpid []", "single value"),
        ("learner: &a {learner: *a}", "aliases expanded"),
        ("seed: " + "[" * 2000, "nest(ed too deeply|ing depth)"),
        ("#" * (parsing.MAX_FILE_BYTES + 1), "larger than the limit"),
    ],
    ids=range(13),
)
def test_config_file_error_names_line(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=f"c.yaml.*{message}"):
        read_config_file(tmp_path / "c.yaml")


def test_settings_page_matches_field_descriptions():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    rows = [line for line in page.splitlines() if line.startswith("| `")]
    assert [row.split("`")[1] for row in rows] == list(FIELDS)
    for row, field in zip(rows, FIELDS.values(), strict=True):
        assert field.description in row
        if not field.is_required():
            assert yaml.safe_load(row.split("|")[2]) == field.default
