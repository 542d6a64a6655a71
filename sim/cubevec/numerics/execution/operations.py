"""Where the first release kept the operations that `check` can execute."""

from cubevec.ops.operations import OPERATIONS, Call

__all__ = ["OPERATIONS", "Call"]
