"""Runs under ROS's Python, between the bridge and the node, and tells what it hears.

It passes raw_scan and raw_odom on. A line of input names those to cut from then on.
"""

import json
import sys
import threading
import time

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data as qos
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import LaserScan

rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # SIGTERM simply ends it
node, cut = rclpy.create_node("probe"), []


def tell(topic, twist=None):
    motion = [twist.linear.x, twist.angular.z] if twist else None
    print(json.dumps([time.monotonic(), topic, motion]), flush=True)


def gate(kind, topic):
    publisher = node.create_publisher(kind, topic, qos)

    def heard(message):
        if topic == "odom":
            tell("raw_odom", message.twist.twist)
        if topic not in cut:
            publisher.publish(message)
            tell(topic)

    node.create_subscription(kind, f"raw_{topic}", heard, qos)


gate(Odometry, "odom")
gate(LaserScan, "scan")
kind = TwistStamped if "--stamped" in sys.argv else Twist
node.create_subscription(kind, "cmd_vel", lambda it: tell("cmd_vel", getattr(it, "twist", it)), 10)
threading.Thread(target=rclpy.spin, args=(node,), daemon=True).start()
for line in sys.stdin:
    cut = line.split()
