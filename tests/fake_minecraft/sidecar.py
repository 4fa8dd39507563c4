"""Serves the JVM's calls: it renders the frames, selects the faults and records the events.

A request is one line of JSON, [method, argument, ...]. A reply is a 4-byte length and its bytes.
"""

import base64
import json
import socket
import time

import numpy as np

from tests.fake_minecraft.frame_producer import FrameProducer
from tests.fake_minecraft.world import (
    BLOCK_IDS,
    CHUNK_SIZE,
    WORLD_HEIGHT,
    Pose,
    Terrain,
    parse_flat_layers,
)


class Sidecar:
    """Each public method but `serve_requests` is called by `fake.Sidecar` in java/game."""

    def __init__(self, render_settings, injector, log):
        self.render_settings = render_settings
        self.injector = injector
        self.log = log
        self.terrain = self.stale_terrain = None
        self.frame_producer = None
        self.mission_faults = {}
        self.step_faults = None  # not None while a step awaits its frame
        self.position = None
        self.public_listener = None
        self._open_public_listener_if("stock_bind")

    def serve_requests(self, requests, replies):
        """Answer the requests in the binary file `requests` until the JVM exits."""
        for line in requests:
            if not line.endswith(b"\n"):
                return
            method, *arguments = json.loads(line)
            self.injector.reload_plan()
            result = getattr(self, method)(*arguments) or b""
            reply = result if isinstance(result, bytes) else " ".join(result).encode()
            replies.write(len(reply).to_bytes(4) + reply)
            replies.flush()

    def create_world(self, generator):
        """Return the block names of the layers of the flat world `generator`, bottom first."""
        self.log.record_event("mission")
        self._open_public_listener_if("stock_command_bind")
        layers = parse_flat_layers(generator)
        self.stale_terrain = self.terrain or Terrain(layers)
        self.terrain = Terrain(layers)
        self.frame_producer = None
        return layers

    def fire_mission_faults(self):
        self.mission_faults = self.injector.fire_faults("mission")
        return self.mission_faults

    def set_chunks(self, palette, encoded_chunks):
        """Replace the blocks. Each chunk is (x, z, its indices into `palette` in Base64)."""
        block_ids = np.array([BLOCK_IDS[name] for name in palette], np.uint8)
        chunks = {}
        for x, z, text in encoded_chunks:
            indices = np.frombuffer(base64.b64decode(text), np.uint8)
            chunks[x, z] = block_ids[indices].reshape(CHUNK_SIZE, WORLD_HEIGHT, CHUNK_SIZE)
        self.terrain = Terrain(self.terrain.layers, chunks)
        self.frame_producer = None

    def sample_latency(self, trigger):
        """Return the ticks until a "teleport" or "chat" command takes effect, or "dropped"."""
        if self.injector.fire_faults(trigger):
            return ["dropped"]
        return [str(self.injector.rng.randint(*self.injector.plan.latency_ticks))]

    def begin_step(self):
        """Return the faults of a synchronous tick: a step, or a part of Peek or Quit."""
        self.step_faults = self.injector.fire_faults("step")
        if slow_step := self.step_faults.get("slow_step"):
            time.sleep(slow_step.delay_seconds)
        return self.step_faults

    def render_frame(self, height, width, pose_values, night_vision):
        """Return the pixels as glReadPixels does: RGB, bottom row first."""
        pose = Pose(*pose_values)
        if not self.frame_producer:
            settings = self.render_settings._replace(height=height, width=width)
            self.frame_producer = FrameProducer(
                settings, self.terrain, self.stale_terrain, self.injector
            )
            self.frame_producer.activate_faults(self.mission_faults)
        elif pose[:3] != self.position:
            self.frame_producer.activate_faults(self.injector.fire_faults("arrival"))
        self.position = pose[:3]
        self.frame_producer.activate_faults(self.step_faults or {})
        pixels = self.frame_producer.capture_frame(pose, night_vision)
        if self.step_faults is not None:
            self.log.record_event("step", pose=pose, night_vision=night_vision)
            self.frame_producer.decrement_fault_durations()
            self.step_faults = None
        return pixels

    def end_mission(self):
        self.log.record_event("mission_end")

    def report_unsupported(self, stack_trace):
        self.log.record_event("bug", stack_trace=stack_trace)

    def _open_public_listener_if(self, fault_type):
        """Listen on all interfaces, as the unpatched mod does, but accept no connection."""
        if fault_type in self.injector.launch_faults and not self.public_listener:
            self.public_listener = socket.create_server(("0.0.0.0", 0))
