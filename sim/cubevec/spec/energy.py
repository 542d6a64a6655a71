"""The `energy` section of a chip file."""

from cubevec.spec.schema import Spec


class Energy(Spec):
    """What events cost in energy."""
