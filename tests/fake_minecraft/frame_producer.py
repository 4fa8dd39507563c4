"""Produces the frames of one mission: renders the ground truth, then applies frame faults."""

from collections import Counter, deque

import numpy as np

from tests.fake_minecraft.plan import FRAME_FAULTS
from tests.fake_minecraft.render import render_terrain

MINERL_DEFAULT_FOV = 130.0


class FrameProducer:
    """Renders `terrain`, or `stale_terrain` while the "stale_blocks" fault is active."""

    def __init__(self, settings, terrain, stale_terrain, injector):
        self.settings = settings
        self.terrain = terrain
        self.stale_terrain = stale_terrain
        self.injector = injector
        loading_steps = injector.plan.loading_steps
        self.remaining_steps = Counter(sky=loading_steps - 1, chunk_sky=loading_steps)  # by fault
        self.stuck_rotation = None  # the (yaw, pitch) at which "stuck_sky" fired
        # The player's chunk in each recent tick, oldest first.
        self.chunk_history = deque(maxlen=injector.plan.chunk_delay_ticks + 1)
        self.last_frame = None

    def activate_faults(self, fired_faults):
        """Start or extend the faults in `fired_faults` that affect frames."""
        for fault_type in fired_faults.keys() & {*FRAME_FAULTS, "stale_blocks"}:
            step_count = fired_faults[fault_type].duration_steps
            self.remaining_steps[fault_type] = max(self.remaining_steps[fault_type], step_count)

    def decrement_fault_durations(self):
        """Subtract one step from each active fault, and remove those that expire."""
        self.remaining_steps -= Counter(self.remaining_steps.keys())

    def capture_frame(self, pose, night_vision):
        """Return the frame at `pose` in the wire format: RGB bytes, bottom row first."""
        faults = self.injector.launch_faults
        fov = MINERL_DEFAULT_FOV if "ignore_fov" in faults else self.settings.fov
        settings = self.settings._replace(
            fov=fov * 1.1 if "flying" in faults else fov,
            night_vision=night_vision and "ignore_night_vision" not in faults,
            stone_variants=self.settings.stone_variants or "ignore_pack" in faults,
            texture_seed=int("different_textures" in faults),
        )
        frame = self._render_with_faults(pose, settings)
        self.last_frame = frame
        row_step = 1 if "flipped" in faults else -1
        column_step = -1 if "mirrored" in faults else 1
        channel_step = -1 if "bgr" in faults else 1
        return frame[::row_step, ::column_step, ::channel_step].tobytes()

    def _render_with_faults(self, pose, settings):
        active_faults = +self.remaining_steps  # keeps only the positive counts
        terrain = self.stale_terrain if "stale_blocks" in active_faults else self.terrain
        buffers = render_terrain(terrain, pose, settings)
        unloaded_mask = self._compute_unloaded_mask(buffers, pose, active_faults)
        frame = np.where(unloaded_mask[..., None], buffers.sky, buffers.frame)
        if "frozen" in active_faults and self.last_frame is not None:
            return self.last_frame
        if "black" in active_faults:
            frame[:] = 0
        if "pixel_noise" in active_faults:
            rng = np.random.default_rng(self.injector.rng.getrandbits(32))
            noise_mask = rng.random(unloaded_mask.shape) < 0.1
            frame[noise_mask] = rng.integers(256, size=(noise_mask.sum(), 3))
        return frame

    def _compute_unloaded_mask(self, buffers, pose, active_faults):
        """Return a (height, width) mask of the pixels whose chunk has not been rendered yet."""
        self.chunk_history.append(pose.chunk)
        if self.remaining_steps.pop("stuck_sky", 0):
            self.stuck_rotation = pose.yaw, pose.pitch
        elif self.stuck_rotation != (pose.yaw, pose.pitch):
            self.stuck_rotation = None

        is_all_sky = "sky" in active_faults or self.stuck_rotation is not None
        mask = np.full(buffers.block_ids.shape, is_all_sky)
        loaded_center = self.chunk_history[0]
        if loaded_center != pose.chunk:
            mask |= np.abs(buffers.chunks - loaded_center).max(-1) > self.settings.render_distance
        if "chunk_sky" in active_faults:
            pixel_chunks = buffers.chunks.reshape(-1, 2)
            chunks, pixel_counts = np.unique(pixel_chunks, axis=0, return_counts=True)
            mask |= (buffers.chunks == chunks[pixel_counts.argmin()]).all(-1)
        return mask
