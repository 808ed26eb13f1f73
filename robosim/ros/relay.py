"""The bridge's half that runs under ROS's own Python, where robosim need not be installed.

Each line of its input is a JSON object of messages to publish, by topic. Each line of its output
is a speed and a turn rate from cmd_vel, after a first that says it is ready.
"""

import array
import json
import os
import sys
import threading
from importlib import import_module
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data

TWIST, STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# The rest are reliable, which suits listeners of either kind.
QOS = {"scan": qos_profile_sensor_data, "tf_static": LATCHED, "goal_pose": LATCHED}
GLOBAL = ("clock", "tf", "tf_static")  # these ignore a namespace
LOOK_AROUND = 0.2  # seconds between looks at who else is there


class Relay:
    def __init__(self, node: Any, out: Any, stamped: bool) -> None:
        self.node, self.out, self.insists = node, out, stamped
        self.publishers: dict[str, Any] = {}
        self.goal, self.goal_listeners = None, 0
        self.lock = threading.Lock()
        self._listen(STAMPED if stamped else TWIST)
        node.create_timer(LOOK_AROUND, self.look_around)

    def publish_input(self) -> None:
        for line in sys.stdin:
            with self.lock:
                for topic, (name, data) in json.loads(line).items():
                    self._publish(topic, name, data)

    def look_around(self) -> None:
        """Take the type that cmd_vel's publishers use, and tell newcomers the goal."""
        speakers = self.node.get_publishers_info_by_topic(self.commands.topic_name)
        types = {speaker.topic_type for speaker in speakers} & {TWIST, STAMPED}
        with self.lock:
            if types and self.type not in types and not self.insists:
                self.node.destroy_subscription(self.commands)
                self._listen(types.pop())
            if self.goal:
                count = self.publishers["goal_pose"].get_subscription_count()
                if count > self.goal_listeners:
                    self.publishers["goal_pose"].publish(self.goal)
                self.goal_listeners = count

    def _listen(self, name: str) -> None:
        def heard(message: Any) -> None:
            twist = getattr(message, "twist", message)
            print(json.dumps([twist.linear.x, twist.angular.z]), file=self.out, flush=True)

        self.type = name
        self.commands = self.node.create_subscription(
            type_named(name), "cmd_vel", heard, qos_profile_sensor_data
        )

    def _publish(self, topic: str, name: str, data: dict) -> None:
        if topic not in self.publishers:
            path = f"/{topic}" if topic in GLOBAL else topic
            try:
                self.publishers[topic] = self.node.create_publisher(
                    type_named(name), path, QOS.get(topic, 10)
                )
            except ModuleNotFoundError as error:  # a bare ROS has no tf2_msgs
                self.publishers[topic] = None
                self.node.get_logger().warning(f"/{topic} is left out: {error}")
        if publisher := self.publishers[topic]:
            publisher.publish(message := filled(publisher.msg_type(), data))
            if topic == "goal_pose":
                self.goal = message


def type_named(name: str) -> Any:
    package, _, message = name.split("/")
    return getattr(import_module(f"{package}.msg"), message)


def filled(message: Any, data: dict) -> Any:
    for key, value in data.items():
        blank = getattr(message, key)
        if isinstance(value, dict):
            filled(blank, value)
        elif isinstance(blank, array.array):
            blank.extend(value)
        elif isinstance(blank, list):  # of messages, with a type such as sequence<package/Name>
            name = message.get_fields_and_field_types()[key][len("sequence<") : -1]
            blank.extend(filled(type_named(name.replace("/", "/msg/"))(), item) for item in value)
        else:
            setattr(message, key, value)
    return message


def main() -> None:
    out = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what DDS prints must not pass for a command
    stamped, *remaps = json.loads(sys.argv[1])
    try:
        rclpy.init(args=["--ros-args", *(word for remap in remaps for word in ("-r", remap))])
        node = rclpy.create_node("robosim_bridge")
    except RuntimeError as error:
        sys.exit(str(error))
    relay, executor = Relay(node, out, stamped), SingleThreadedExecutor()
    executor.add_node(node)
    reader = threading.Thread(target=relay.publish_input, daemon=True)
    reader.start()
    print(json.dumps("ready"), file=out, flush=True)
    while reader.is_alive():
        executor.spin_once(LOOK_AROUND)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main()
