from .errors import CubevecError as CubevecError
from .errors import DeadlockError as DeadlockError
from .errors import InputError as InputError
