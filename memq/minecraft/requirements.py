"""Checks everything that launching a game requires, so that one error lists all that is missing."""

import sys
from functools import partial

from memq.minecraft.client.launcher import find_display
from memq.minecraft.install.discovery import LaunchError, find_game, find_java


def check_launch_requirements(window: bool = False) -> None:
    """Raise `LaunchError` unless Java 8, a display and the built game are all available.

    The display is Xvfb, or DISPLAY with `window`. The error lists the fixes in the order to apply.
    """
    if sys.platform != "linux":
        find_java()  # raises: installing the other requirements would not help
    messages = []
    for find_requirement in (find_java, partial(find_display, window), find_game):
        try:
            find_requirement()
        except LaunchError as error:
            messages.append(str(error))
    if len(messages) > 1:
        items = (f"({number}) {message}" for number, message in enumerate(messages, 1))
        raise LaunchError(f"{len(messages)} requirements are not met: {'. '.join(items)}")
    if messages:
        raise LaunchError(messages[0])
