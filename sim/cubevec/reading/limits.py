"""Bounds on input, far above real use, so that a slip of the keyboard is refused instead of run."""

MAX_YAML_BYTES = 4 * 2**20
MAX_TABLE_BYTES = 256 * 2**20
MAX_TABLE_LINES = 2_000_000
MAX_TABLE_CELLS = 100_000_000  # lines x columns
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 200_000  # counted with every alias expanded
MAX_CORES = 4096
MAX_DIMENSION = 2**31
MAX_EXPERTS = 65_536
MAX_BATCH = 2**20
MAX_BLOCKS = 8_000_000
MAX_INSTRUCTIONS = 4_000_000_000
MAX_SWEEP_POINTS = 1_000_000
MAX_ROUTING_DRAWS = 2**29  # tokens x experts
MAX_RANKS = 4096
MAX_MESSAGE_BYTES = 2**38
MAX_CONTEXT = 2**26  # tokens of one sequence
MAX_LAYERS = 2048
MAX_STEP_TOKENS = 2**22
MAX_CACHE_BYTES = 2**42
MAX_STEPPED_ITERATIONS = 100_000  # of a Triton loop that carries an address which follows no rule
MAX_TABULATED_VISITS = 2**25  # blocks x steps of a Triton loop whose addresses are looked up
MAX_PROGRAM_CALLS = 500_000
MAX_ELEMENTS = 2**37  # of one tensor
MAX_OPERANDS = 32
MAX_TRACE_BYTES = 2**30  # uncompressed
