"""Scenes as data: their schema, their loading, and readers of outside formats."""
