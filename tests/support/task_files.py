"""A small custom task in the authors' format."""

FILES = {
    "task.xml": '<task><terminate after="20"/></task>',
    "actions.xml": """<actions>
        <action id="0" act="yaw" diff="-90"/><action id="1" act="yaw" diff="90"/>
        <action id="2" act="pitch" diff="-45" lim="0"/>
        <action id="3" act="pitch" diff="45" lim="45"/>
        <action id="4" act="forward"/><action id="5" act="backward"/></actions>""",
    "blockTypeInfo.xml": """<blocks><block type="stone" default="true"/>
        <block goalID="1" type="wool" color="PINK"/><block goalID="2" type="wool" color="BLUE"/>
        </blocks>""",
    "goalInfo.xml": """<goals><goal reward="-0.1" terminate="0"/>
        <goal objectID="1 2" reward="2" terminate="1"/></goals>""",
    "maps/0000/topology.csv": "4,4,4,4,4\n4,1,1,1,4\n4,3,1,1,4\n4,4,4,4,4\n",
    "maps/0000/goal_000.csv": "0,0,0,0,0\n0,0,1,2,0\n0,0,0,0,0\n0,0,0,0,0\n",
    "maps/0000/spawn_000.csv": "0,0,0,0,0\n0,1,0,0,0\n0,0,0,0,0\n0,0,0,0,0\n",
}


def write_task(directory, changes=None):
    """Write `FILES` to `directory`. `changes` maps a name to text, bytes, or None to omit it."""
    for name, content in (FILES | (changes or {})).items():
        if content is not None:
            path = directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return directory
