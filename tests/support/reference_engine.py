"""A reference implementation of the rules in docs/tasks.md: one agent, and no lookup tables.

A state is (row, column, yaw, pitch, positions), where `positions` has the index of the next tile
of each reward chain.
"""

from collections import deque

from memq.world.maps import FLOOR

FORWARD_OFFSETS = {0: (0, 1), 90: (-1, 0), 180: (0, -1), 270: (1, 0)}  # (row, column), by yaw


def make_start_state(grid_map, cell, yaw):
    """Return the initial state at `cell`, a (row, column) pair, with `yaw` in degrees."""
    return (*cell, yaw, 0, (0,) * len(grid_map.rules.chains))


def step(grid_map, state, action):
    """Apply `action` in `state`, and return (next_state, reward, terminated)."""
    row, column, yaw, pitch, positions = state
    if action in (0, 1):
        yaw = (yaw + (90 if action else -90)) % 360
    elif action in (2, 3):
        pitch = 45 * (action - 2)
    else:
        sign = 1 if action == 4 else -1
        row_offset, column_offset = FORWARD_OFFSETS[yaw]
        target = row + sign * row_offset, column + sign * column_offset
        if grid_map.heights[target] == FLOOR:
            row, column = target

    positions = list(positions)
    rewards = []
    terminated = False
    for index, chain in enumerate(grid_map.rules.chains):
        if chain.tiles[positions[index]] == grid_map.tiles[row, column]:
            rewards.append(chain.rewards[positions[index]])
            positions[index] += 1
            if positions[index] == len(chain.tiles):
                positions[index] = 0
                terminated = terminated or chain.is_terminal
    reward = sum(rewards) if rewards else grid_map.rules.penalty
    return (row, column, yaw, pitch, tuple(positions)), reward, terminated


def count_min_steps_to_success(grid_map, state):
    """Return the length of the shortest success from `state` within the step limit, or None."""
    queue = deque([(state, 1)])
    visited = {state}
    while queue:
        state, step_count = queue.popleft()
        for action in range(6):
            next_state, reward, terminated = step(grid_map, state, action)
            if terminated and reward > 0:
                return step_count if step_count <= grid_map.rules.step_limit else None
            if not terminated and next_state not in visited:
                visited.add(next_state)
                queue.append((next_state, step_count + 1))
    return None
