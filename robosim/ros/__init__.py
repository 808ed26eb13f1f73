"""ROS 2: bags, a bridge for our scenes, and a node for exported policies."""
