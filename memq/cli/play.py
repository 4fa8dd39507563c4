"""`memq play`."""

import sys
from typing import Annotated

from typer import Option

from memq.cli import options
from memq.errors import InputError


def play(
    task: options.Task,
    overrides: options.Overrides = None,
    split: options.SplitName = "train",
    maps: options.Maps = None,
    index: options.MapIndex = None,
    camera: options.Camera = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Seeds the start states.")] = None,
) -> None:
    """Control the agent with the keyboard. Its frames are shown in the terminal."""
    from memq.cli.keyboard import play_in_terminal
    from memq.config.resolution import build_partial_config, check_minecraft_settings_apply
    from memq.envs.maze_env import MazeEnv

    flags = {"maps.source": maps, "camera.kind": camera}
    values = options.parse_settings(flags, overrides, "maps.*", "camera.*", "minecraft.*")
    config = build_partial_config(values | options.parse_settings({"task": task}, None))
    check_minecraft_settings_apply(config, values)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("play needs a terminal; over SSH, use `ssh -t`")

    with MazeEnv(
        config.task,
        split=options.parse_splits([split])[0],
        maps=config.maps,
        width=config.camera.width,
        height=config.camera.height,
        camera=config.camera.kind,
        textures=config.camera.textures,
        minecraft=config.minecraft if config.camera.kind == "minecraft" else None,
    ) as env:
        play_in_terminal(env, {} if index is None else {"map": index}, seed)
