"""Global test settings, and fixtures that several directories share."""

import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from memq.errors import MemqError
from memq.minecraft.install.download import download_minerl
from tests.support.minecraft import install_fake_minecraft, unpack_minerl
from tests.support.requirements import skip_unless_ci

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Tests run in parallel, and spin-waiting OpenMP threads would slow them down severalfold.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # runs the Triton kernels on the CPU

# Prefixes of the ids of tests that start many processes, or train for long.
SLOW_TESTS = (
    "tests/agent/test_actor.py::test_memory_stays_constant",
    "tests/cli/test_commands.py::test_train_shows_live_display",
    "tests/cli/test_long_runs.py",
    "tests/cluster/test_ray_up.py",
    "tests/distributed/test_chaos.py",
    "tests/distributed/test_nodes.py",
    "tests/distributed/test_ray_executor.py",
    "tests/test_experiments.py::test_command_",
    "tests/test_extending.py::test_custom_",
    "tests/test_install.py",
    "tests/test_learning.py",
    "tests/test_python.py::test_documented_script",
)


def pytest_itemcollected(item):
    if "fake_game" in item.fixturenames:
        item.add_marker("malmo")
    if item.get_closest_marker("malmo") or item.nodeid.startswith(SLOW_TESTS):
        item.add_marker("slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def archive():
    """The path of the authors' map archive. It has no license, so memq does not include it."""
    default_path = Path(__file__).parents[2] / "shared" / "data" / "icml2016-tasks.tar.gz"
    path = Path(os.environ.get("MEMQ_ARCHIVE", default_path))
    if not path.is_file():
        pytest.skip("needs the authors' archive; set MEMQ_ARCHIVE")
    return str(path)


@pytest.fixture(scope="session")
def minerl_archive():
    """MineRL's source distribution, verified by its hash and stored in the user's cache."""
    try:
        return download_minerl()
    except MemqError as error:
        skip_unless_ci(str(error))


@pytest.fixture(scope="session")
def minerl_source(minerl_archive, tmp_path_factory):
    """MineRL's unpacked source. All tests share it, so none may modify it."""
    return unpack_minerl(minerl_archive, tmp_path_factory.mktemp("minerl"))


@pytest.fixture
def fake_game(tmp_path, minerl_source):
    with install_fake_minecraft(tmp_path, minerl_source) as installation:
        yield installation
