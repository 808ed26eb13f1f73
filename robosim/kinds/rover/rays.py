from robosim.geometry.rays import cast as cast
