"""The keys of each op, a family to a module. They register themselves with `case_for`."""
