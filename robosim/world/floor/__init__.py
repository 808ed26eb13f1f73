"""What all robots among obstacles share: the floor's keys, its layouts, and moving them by hand."""
