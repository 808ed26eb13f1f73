"""The one loop, and what a run makes of it: budgets, validation and tests."""
