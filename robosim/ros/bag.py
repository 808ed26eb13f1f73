"""Writes an episode as a ROS 2 bag, in one MCAP file. It needs no ROS."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags import interfaces as qos
from rosbags.interfaces import Nodetype
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from robosim.arrays import Data
from robosim.world.episode import Episode

TYPES = get_typestore(Stores.ROS2_JAZZY)  # ours have the same fields in every release
START = 10**9  # nanoseconds; tf takes a stamp of 0 to mean "the latest"
# A real robot would obey these when the bag is played, so they are stored under other names.
RENAMED = {"cmd_vel": "recorded/cmd_vel", "goal_pose": "recorded/goal_pose"}

# Whoever starts listening to /tf_static late must still hear it.
FOR_EVER = qos.QosTime(0, 0)
LATCHED = qos.Qos(
    history=qos.QosHistory.KEEP_LAST,
    depth=1,
    reliability=qos.QosReliability.RELIABLE,
    durability=qos.QosDurability.TRANSIENT_LOCAL,
    deadline=FOR_EVER,
    lifespan=FOR_EVER,
    liveliness=qos.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=FOR_EVER,
    avoid_ros_namespace_conventions=False,
)


def write_bag(path: Path, episode: Episode, topics: Any) -> None:
    """`topics` is the kind's. The writer makes a folder, of which the one file is enough."""
    with TemporaryDirectory(dir=path.parent, prefix=".draft-") as parent:
        folder, connections = Path(parent) / "robosim", {}
        # Humble cannot read the later version's QoS, and every later release reads this one's.
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
            for stamp, messages in _messages(episode, topics):
                for topic, (name, data) in messages.items():
                    if topic not in connections:
                        offered = [LATCHED] if topic == "tf_static" else []
                        connections[topic] = writer.add_connection(
                            f"/{RENAMED.get(topic, topic)}",
                            name,
                            typestore=TYPES,
                            offered_qos_profiles=offered,
                        )
                    message = TYPES.serialize_cdr(_built(name, data), name)
                    writer.write(connections[topic], stamp, message)
        (folder / "robosim.mcap").replace(path)


def _messages(episode: Episode, topics: Any) -> Iterator[tuple[int, Data]]:
    yield START, topics.began(START, episode.looks[0])
    commands = episode.commands()
    for n, time in enumerate(episode.times):
        stamp = START + round(time * 1e9)
        yield stamp, topics.sensed(stamp, episode.observations[n], episode.looks[n])
        if commands is not None and n < len(commands):
            yield stamp, topics.commanded(commands[n])


def _built(name: str, data: Data) -> Any:
    fields = TYPES.fielddefs[name][1]
    return TYPES.types[name](**{key: _field(form, data[key]) for key, form in fields})


def _field(form: Any, value: Any) -> Any:
    match form:
        case Nodetype.BASE, _:
            return value
        case Nodetype.NAME, name:
            return _built(name, value)
        case _, ((Nodetype.BASE, (number, _)), _):
            return np.array(value, number)
    return [_field(form[1][0], item) for item in value]
