"""Skills: learned tables, and the options that use them (Sutton, Precup & Singh, 1999)."""
