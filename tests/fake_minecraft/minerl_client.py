"""Controls a game with MineRL's client: python minerl_client.py PORT TASK.json RESULT.json

This runs in a separate process, because MineRL needs an old gym version and a patched numpy.
TASK.json holds the DrawingDecorator's XML, the start pose and the commands of each step.
RESULT.json receives the observations, and what the client sends for MineRL's own environments.
"""

import json
import sys
import uuid
from pathlib import Path
from unittest.mock import Mock

import numpy as np

PORT = int(sys.argv[1])
TASK = json.loads(Path(sys.argv[2]).read_text())
RESULT_PATH = sys.argv[3]


def restrict_access(event, arguments):
    """Allow only connections to PORT. MineRL can also launch games and look up a name server."""
    if event == "socket.connect" and arguments[1] == ("127.0.0.1", PORT):
        return
    if event in ("socket.connect", "socket.bind", "socket.sendto", "subprocess.Popen", "os.fork"):
        raise PermissionError(f"{event} {arguments} is not allowed: only port {PORT} may be used")


def main():
    """Run the steps of TASK in two episodes, and write RESULT_PATH."""
    from lxml import etree
    from minerl.env.malmo import InstanceManager, MinecraftInstance
    from minerl.herobraine.env_spec import EnvSpec
    from minerl.herobraine.envs import ENV_SPECS
    from minerl.herobraine.hero import handlers, spaces

    class RawCommands(handlers.Action):
        """Sends command strings unchanged. MineRL has no handler for teleports or chat."""

        def xml_template(self):
            return "<AbsoluteMovementCommands/>"

        def to_hero(self, commands):
            return "\n".join(commands)

    class ChatCommands(RawCommands):
        def xml_template(self):
            return "<ChatCommands/>"

    class RoomSpec(EnvSpec):
        def create_observables(self):
            return [handlers.POVObservation((32, 24)), handlers.ObservationFromCurrentLocation()]

        def create_actionables(self):
            return [
                RawCommands("commands", spaces.Discrete(1)),
                ChatCommands("chat", spaces.Discrete(1)),
            ]

        def create_agent_start(self):
            return [handlers.AgentStartPlacement(*TASK["start"])]

        def create_server_world_generators(self):
            return [handlers.FlatWorldGenerator()]

        def create_server_decorators(self):
            return [handlers.DrawingDecorator(TASK["drawing"])]

    # EnvSpec's other abstract methods return empty lists.
    for name in RoomSpec.__abstractmethods__:
        setattr(RoomSpec, name, lambda self, *_: [])
    RoomSpec.__abstractmethods__ = frozenset()

    InstanceManager.DEFAULT_IP = "127.0.0.1"
    instance = MinecraftInstance(PORT, existing=True)
    instance.launch()  # starts no process, because existing=True
    env = RoomSpec("Room-v0").make(instances=[instance])
    episodes = []
    for _ in range(2):
        env.reset()
        frames = []
        poses = []
        for commands in TASK["steps"]:
            observation, _, done, _ = env.step({"commands": commands})
            assert not done  # on a socket error, MineRL returns done and a synthetic observation
            location = observation["location_stats"]
            frames.append(observation["pov"].tolist())
            poses.append([float(location[key]) for key in ("xpos", "ypos", "zpos", "yaw", "pitch")])
        episodes.append({"frames": frames, "poses": poses})
    env.close()

    environments = {}
    for spec in ENV_SPECS:  # none of them is reset, so none launches a game
        env = spec.make().unwrapped
        [mission] = env._setup_agent_xmls(str(uuid.uuid4()))
        environments[spec.name] = {
            "mission": etree.tostring(mission).decode(),
            "commands": env._process_action("agent_0", env.action_space.no_op()),
        }
    Path(RESULT_PATH).write_text(json.dumps({"episodes": episodes, "environments": environments}))


sys.addaudithook(restrict_access)
np.float = float
np.int = int
sys.modules["cv2"] = Mock()  # OpenCV is large, and only recordings and wrappers use it
main()
