"""Other people's robots, under robots/ in the folder that ROBOSIM_PUBLIC_DATA names."""

ROBOTS = [
    "turtlebot3/turtlebot3_description/urdf/turtlebot3_burger.urdf.xacro",
    "turtlebot3/turtlebot3_description/urdf/turtlebot3_waffle_pi.urdf.xacro",
    "jackal/jackal_description/urdf/jackal.urdf.xacro",
    "linorobot2/linorobot2_description/urdf/robots/2wd.urdf.xacro",
    "linorobot2/linorobot2_description/urdf/robots/4wd.urdf.xacro",
    "fusion_export/urdf/differential_drive.xacro",
]
