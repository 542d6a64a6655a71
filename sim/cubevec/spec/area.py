"""The `area` section of a chip file."""

from cubevec.spec.schema import Spec


class Area(Spec):
    """What parts cost in area."""
