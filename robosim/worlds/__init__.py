"""Batched reset and step for each kind of scene, with rewards and endings."""
