from robosim.geometry.obstacles import Obstacles as Obstacles
