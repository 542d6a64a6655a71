from .analysis.result import RunResult as RunResult
from .api.formats import formats as formats
from .api.run import run as run
from .errors import CubevecError as CubevecError
from .errors import DeadlockError as DeadlockError
from .errors import InputError as InputError
from .numerics.format_table import FormatTable as FormatTable
