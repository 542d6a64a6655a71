"""The `links` section of a chip file."""

from cubevec.spec.schema import Spec


class Links(Spec):
    """How chips reach each other."""
