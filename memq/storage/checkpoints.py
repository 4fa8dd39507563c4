"""Checkpoints of weights, as safetensors files: opening one runs no code."""

import json
from pathlib import Path

import safetensors
import safetensors.torch

from memq.agent.rate_limiter import Counters
from memq.errors import CorruptFileError, InputError
from memq.networks.base import QNetwork
from memq.networks.weights import unwrap_network
from memq.utils.files import write_atomic

CHECKPOINT_FORMAT = "1"

Score = tuple[float, float]
"""Success rate and mean return on `valid`."""


def save_checkpoint(
    path: Path, network: QNetwork, counters: Counters, score: Score | None = None
) -> None:
    """Write the weights of `network` to `path`, with `counters` and `score` in the header."""
    state = unwrap_network(network).state_dict()
    # Cloned, since safetensors refuses tensors that are views of one vector.
    tensors = {name: tensor.cpu().clone() for name, tensor in state.items()}
    header = {"memq_format": CHECKPOINT_FORMAT, "totals": json.dumps(counters.to_record())}
    if score:
        header["score"] = json.dumps(score)
    path.parent.mkdir(exist_ok=True)
    write_atomic(path, safetensors.torch.save(tensors, header))


def read_score(path: Path, default: Score) -> Score | None:
    """Return the score in the header, or `default` if it has none, or None if it is unreadable."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            success, mean_return = json.loads(file.metadata().get("score", "0")) or default
            return success, mean_return
    except (safetensors.SafetensorError, OSError, ValueError):
        return None


def load_checkpoint(path: Path, network: QNetwork) -> Counters:
    """Load the weights at `path` into `network`, and return the counters saved with them."""
    if not path.is_file():
        raise InputError(f"there is no checkpoint {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if (version := header.get("memq_format")) != CHECKPOINT_FORMAT:
                raise InputError(f"{path} has checkpoint format {version}, which memq cannot read")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        counters = Counters.from_record(json.loads(header["totals"]))
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError, AttributeError) as error:
        raise CorruptFileError(f"{path} is corrupt: {error}") from None
    try:
        unwrap_network(network).load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"{path} does not fit the network in the run's config.yaml") from None
    return counters
