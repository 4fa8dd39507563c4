"""A test's configuration of the fake game: its latencies and the faults to inject."""

from collections.abc import Container
from dataclasses import dataclass

# Trigger -> fault type -> the game's behavior when the fault fires.
FAULTS_BY_TRIGGER = {
    "launch": {
        "no_display": "crashes as it does without an X server",
        "no_glx": "crashes as it does without OpenGL",
        "never_ready": "neither listens nor becomes dormant",
        "slow_launch": "takes `delay_seconds` longer to become ready",
        "port_in_use": "becomes dormant without listening",
        "stock_bind": "listens on all interfaces, like the unpatched mod, but accepts nothing",
        "stock_command_bind": "the same from the first mission on, which opens a second port",
        "flipped": "sends the top row first",
        "mirrored": "swaps left and right",
        "bgr": "swaps the red and blue channels",
        "ignore_fov": "uses MineRL's default field of view of 130°",
        "ignore_pack": "varies the stone texture by position, despite the resource pack",
        "flying": "widens the field of view by 10%",
        "ignore_night_vision": "stays dark under a roof",
        "different_textures": "generates its textures from a different seed",
    },
    "mission": {
        "peek_hang": "blocks its server while it draws, so the mission never starts",
        "drawing_fails": "throws while it draws, which the mod ignores",
        "stale_blocks": "renders the previous terrain for the fault's duration",
    },
    "teleport": {"dropped_teleport": "drops a tp, setYaw or setPitch command"},
    "chat": {"dropped_chat": "drops a chat command"},
    "step": {
        "sky": "renders only sky for the fault's duration",
        "chunk_sky": "renders the chunk with the fewest pixels as sky for the fault's duration",
        "stuck_sky": "renders only sky until the player rotates",
        "frozen": "repeats the last frame at any pose for the fault's duration",
        "black": "sends all-zero frames for the fault's duration",
        "pixel_noise": "randomizes 10% of the pixels of each frame for the fault's duration",
        "no_frame": "renders no frame, so the mod closes the socket",
        "done": "kills the player, which ends the mission",
        "slow_step": "takes `delay_seconds` longer to reply",
        "hang": "never replies, and holds the lock",
        "crash": "exits with a NullPointerException",
        "out_of_memory": "exits with an OutOfMemoryError",
    },
    # The proxy injects the faults of the remaining triggers.
    "mission_init": {
        "busy": "rejects a valid MissionInit",
        "stock_malmo": "appends an empty turn key to the reply",
    },
    "quit": {"ignore_quit": "drops the Quit request, and replies that the mission continues"},
    "step_reply": {
        "truncated_frame": "omits half of the frame",
        "oversized_length": "sends a frame length prefix of 2 GB",
        "truncated_reply": "closes the socket in the middle of the frame",
        "invalid_info": "sends info that is not valid JSON",
        "empty_info": "sends {} as info",
    },
}
DEFAULT_TRIGGERS = {
    fault_type: trigger
    for trigger, fault_types in FAULTS_BY_TRIGGER.items()
    for fault_type in fault_types
}
FRAME_FAULTS = {"sky", "chunk_sky", "stuck_sky", "frozen", "black", "pixel_noise"}
PROXY_TRIGGERS = {"mission_init", "quit", "step_reply"}

NumberFilter = int | Container[int] | None  # selects 1-based numbers; None selects all


@dataclass(frozen=True)
class Fault:
    """A fault to inject. By default it fires on every occurrence of its trigger in every launch."""

    fault_type: str  # a fault type from FAULTS_BY_TRIGGER
    occurrence: NumberFilter = None  # occurrences of the trigger, counted since the plan was loaded
    probability: float = 1.0  # probability of firing on a selected occurrence
    launch: NumberFilter = None  # launch numbers within the installation
    duration_steps: int = 1  # duration of a frame fault
    delay_seconds: float = 0.1  # delay that a slow fault adds
    trigger: str | None = (
        None  # another trigger for a frame fault: "mission" or a teleport's "arrival"
    )

    def __post_init__(self):
        if self.fault_type not in DEFAULT_TRIGGERS:
            raise ValueError(f"unknown fault type {self.fault_type!r}")
        if self.trigger and not (
            self.fault_type in FRAME_FAULTS and self.trigger in ("arrival", "mission")
        ):
            raise ValueError(
                f"fault {self.fault_type!r} does not support the trigger {self.trigger!r}"
            )
        if self.effective_trigger == "launch" and self.occurrence is not None:
            raise ValueError(
                f"fault {self.fault_type!r} fires once per launch: select launches with `launch`, "
                f"not the occurrences {self.occurrence!r}"
            )

    @property
    def effective_trigger(self):
        """The trigger on which this fault fires."""
        return self.trigger or DEFAULT_TRIGGERS[self.fault_type]

    def is_scheduled(self, launch_number, occurrence):
        """Return whether this fault may fire on `occurrence` of its trigger in `launch_number`."""
        return _is_selected(launch_number, self.launch) and _is_selected(
            occurrence, self.occurrence
        )


def _is_selected(number, number_filter):
    if isinstance(number_filter, int):
        return number == number_filter
    return number_filter is None or number in number_filter


@dataclass(init=False)
class FaultPlan:
    """`FaultPlan(*faults, **settings)`. By default the game has no faults, and typical latency."""

    faults: tuple[Fault, ...] = ()
    seed: int = 0
    # Minimum and maximum ticks of a server round trip. With 2, the third reply shows a teleport.
    latency_ticks: tuple[int, int] = (2, 2)
    loading_steps: int = 3  # steps of a mission whose frames show sky in place of blocks
    chunk_delay_ticks: int = 4  # delay until a chunk that comes into range is rendered
    record_requests: bool = False  # whether to log a "request" event for each message

    def __init__(self, *faults, **settings):
        if unknown_names := settings.keys() - self.__dataclass_fields__.keys():
            raise TypeError(f"unknown plan settings: {sorted(unknown_names)}")
        vars(self).update({"faults": faults} | settings)

    @property
    def needs_proxy(self):
        """Whether a game that is launched with this plan listens behind the proxy."""
        triggers = {fault.effective_trigger for fault in self.faults}
        return self.record_requests or bool(triggers & PROXY_TRIGGERS)
