"""Where the first release kept the references that `check` compares with."""

from cubevec.ops.references import REFERENCES, Arrays, Reference

__all__ = ["REFERENCES", "Arrays", "Reference"]
