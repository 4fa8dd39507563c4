"""The `network.*` settings, and metadata on each network that is available without PyTorch."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import ConfigDict, Field, PositiveFloat, ValidationError

from memq.errors import InputError, make_unknown_name_error
from memq.utils.settings import Settings, describe_validation_error

Width = Annotated[int, Field(ge=2, le=4096)]
MemorySize = Annotated[int, Field(ge=0, le=10_000)]
HistoryLength = Annotated[int, Field(ge=1, le=1000)]


class NetworkSettings(Settings):
    """The settings that all networks share. To add more, subclass this as a `settings_class`."""

    filters: Width = 32
    """Number of filters in the first convolution. The second has twice as many."""
    units: Width = 256
    """Size of the memory keys and values, context vector, LSTM and hidden layer."""
    stack: HistoryLength = 12
    """Number of recent frames that DQN stacks as its input. The other networks ignore it."""
    memory: MemorySize | None = None
    """Number of earlier frames that the memory holds; null is all. DQN and DRQN ignore it."""
    window: HistoryLength | None = None
    """Rerun each step from a zero state over this many frames, as in the paper. DQN ignores it."""
    pixel_mean: float = 100
    """Offset for normalizing pixel values (0..255): (x − `pixel_mean`) / `pixel_scale`."""
    pixel_scale: PositiveFloat = 50
    """Divisor for normalizing pixel values (0..255): (x − `pixel_mean`) / `pixel_scale`."""


class NetworkSection(NetworkSettings):
    """The config's `network` section. It accepts extra keys, to avoid importing the network."""

    model_config = ConfigDict(extra="allow")


class NetworkInfo(NamedTuple):
    """Metadata on a network class."""

    import_name: str
    """The class, as `package.module:Class`."""
    settings_class: type[NetworkSettings] | None = NetworkSettings
    """None for a custom network, whose class must be imported to find out."""
    stacks_frames: bool = False
    """Whether `stack`, rather than `window`, limits the frames that a Q-value depends on."""
    has_memory: bool | None = True
    """Whether `memory` has an effect. None for a custom network: see `uses_memory_setting`."""


NETWORKS = {
    "dqn": NetworkInfo("memq.networks.stacking:DQN", stacks_frames=True, has_memory=False),
    "drqn": NetworkInfo("memq.networks.recurrent:DRQN", has_memory=False),
    "mqn": NetworkInfo("memq.networks.recurrent:MQN"),
    "rmqn": NetworkInfo("memq.networks.recurrent:RMQN"),
    "frmqn": NetworkInfo("memq.networks.recurrent:FRMQN"),
}


def get_network_info(net: str) -> NetworkInfo:
    """Describe the network called `net`: a key of `NETWORKS`, or `package.module:Class`."""
    return NETWORKS.get(net) or NetworkInfo(net, settings_class=None, has_memory=None)


def get_network_slug(net: str) -> str:
    """Return a short form of `net` for use in a directory name."""
    return net.rpartition(":")[2].lower()


def parse_network_settings(net: str, values: Mapping[str, object]) -> NetworkSettings:
    """Validate `values`, keyed without `network.`, against the settings class of `net`."""
    if (settings_class := get_network_info(net).settings_class) is None:
        from memq.networks.registry import import_network  # imports PyTorch

        settings_class = import_network(net).settings_class
    for name in values.keys() - settings_class.model_fields.keys():
        keys = [f"network.{field}" for field in settings_class.model_fields]
        raise make_unknown_name_error(f"setting of {net},", f"network.{name}", keys)
    try:
        settings = settings_class.model_validate(values)
    except ValidationError as error:
        raise InputError(describe_validation_error(error, "network")) from None
    for name, value in settings.model_dump(mode="json").items():
        if isinstance(value, list | dict):  # KEY=VALUE and a run's config.yaml hold scalars only
            raise InputError(f"network.{name} of {net} must be a number, string, boolean or None")
    return settings
