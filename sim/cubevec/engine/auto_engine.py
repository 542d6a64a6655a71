"""What `auto` runs on: the compiled engine if it is saved or worth compiling, and otherwise SimPy."""

from time import thread_time

from cubevec.engine import compiled_engine
from cubevec.engine.state import Machine

_LARGE_STEPS = 150_000  # a second or two of SimPy
# Less than compiling takes, because the code then serves every other worker and every later run.
_SIMPY_ALLOWANCE_S = 5.0
_simpy_spent_s = 0.0


def run_launch(machine: Machine, steps: int) -> None:
    """Run one launch of a Program that takes `steps` in all. The engines agree, so launches may differ."""
    global _simpy_spent_s
    worth_compiling = steps >= _LARGE_STEPS or _simpy_spent_s >= _SIMPY_ALLOWANCE_S
    if worth_compiling or compiled_engine.load_if_saved(machine):
        compiled_engine.run_launch(machine)
        return
    from cubevec.engine import simpy_engine

    started_s = thread_time()
    simpy_engine.run_launch(machine)
    _simpy_spent_s += thread_time() - started_s
