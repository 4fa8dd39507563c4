"""The fake game: MineRL 0.4.4's own mod, running in a JVM against a fake Minecraft.

`java/game` is the fake Minecraft, and `build` compiles the mod against it. The JVM's child process,
`sidecar`, renders its frames and injects faults. If needed it also runs `proxy` in front of the
mod. None of this shares code with memq's client or camera. The fake Minecraft is no evidence about
the real one; docs/minecraft.md lists what is real.

    plan = FaultPlan(Fault("crash", occurrence=10, launch=1))
    with FakeMinecraft(tmp_path, minerl_source, jdk_directory, plan) as fake_game:
        ...  # launch with `fake_game.environment`, or attach to `fake_game.launch_headless()`
"""

from tests.fake_minecraft.installation import FakeMinecraft
from tests.fake_minecraft.plan import Fault, FaultPlan
from tests.fake_minecraft.render import render_true_frame

__all__ = ["FakeMinecraft", "Fault", "FaultPlan", "render_true_frame"]
