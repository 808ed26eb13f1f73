"""What every world promises. `robosim.testing` offers these checks to a plug-in's author."""
