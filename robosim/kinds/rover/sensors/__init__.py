"""What a rover observes. Each sensor adds its fields to the observation, in turn."""
