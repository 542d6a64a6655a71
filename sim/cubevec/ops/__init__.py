"""The ops. A folder holds all of one: its case, schedule, kernel, default and reference."""
