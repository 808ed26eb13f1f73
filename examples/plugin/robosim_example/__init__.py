"""A robosim plug-in. Its pyproject.toml names what it adds."""
