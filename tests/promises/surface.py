"""Each part of the public surface has a function that describes it, and a JSON file in a release's surface/."""

from promises.command_surface import commands, outputs
from promises.input_surface import bundled, file_keys, ops, readings
from promises.python_surface import builder, names, results

# Those that load a plugin come last, so that its ops are not frozen as cubevec's own.
PARTS = (names, commands, file_keys, ops, bundled, readings, outputs, results, builder)
