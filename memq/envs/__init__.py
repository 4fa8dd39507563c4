"""Environments: the `BatchedEnv` interface, the grid world, and its Gymnasium adapters."""

import gymnasium

from memq.tasks.registry import BUILTIN_TASKS


def register_environments() -> None:
    """Register `memq/CLASS-v0` for the class of each built-in task, and `memq/Custom-v0`."""
    task_names = {
        import_name.partition(":")[2]: name for name, import_name in BUILTIN_TASKS.items()
    }
    for class_name in *task_names, "Custom":
        gymnasium.register(
            f"memq/{class_name}-v0",
            entry_point="memq.envs.maze_env:MazeEnv",
            vector_entry_point="memq.envs.vector_env:MazeVectorEnv",
            kwargs={"task": task_names.get(class_name)},
        )
