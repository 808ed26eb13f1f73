"""What all robots among obstacles share: the floor's keys, its layouts, and its world."""
