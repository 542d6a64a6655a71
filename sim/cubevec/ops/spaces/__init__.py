"""The schedules that a search may try for an op."""
