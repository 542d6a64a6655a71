"""The software around the kernels: a server's defaults and host costs, and those of training."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cubevec.hardware.chip_file import without_origins
from cubevec.number_formats.catalog import Dtype
from cubevec.reading.bundled import CONFIGS_DIR, files_in, find_file
from cubevec.reading.limits import MAX_STEP_TOKENS
from cubevec.reading.schema import FormatVersion, NonNegative, Share, Size, Spec, parse
from cubevec.reading.yaml_reader import read_yaml

SERVERS_DIR = CONFIGS_DIR / "servers"
TRAINER_FILE = CONFIGS_DIR / "training" / "trainer.yaml"
Fraction = Annotated[NonNegative, Field(le=1)]


class Server(Spec):
    """How a serving engine schedules, and what its host adds."""

    format_version: FormatVersion = 1
    name: str
    description: str = ""
    max_step_tokens: Annotated[Size, Field(le=MAX_STEP_TOKENS)]
    """A longer prompt is read in chunks."""
    max_sequences: Annotated[Size, Field(le=2**16)]
    """Those that run at once on one group of chips."""
    mixes_prefill: bool
    """Whether a step may read prompts and decode. If not, prompts go first."""
    memory_share: Share
    """Of a chip's memory, for the weights, the workspace and the cache."""
    page_tokens: Size
    """The cache is given out in pages of this many tokens."""
    reserved_output_share: Fraction
    """A request starts only if the cache has room for this share of all outputs. With 1, none is preempted."""
    quantised_kv_dtype: Dtype | None = None
    """The cache's format where activations are quantised, unless `kv_dtype` is stated."""
    fuse: bool
    """Whether it joins adds, SwiGLU and quantisation to their neighbours."""
    step_us: NonNegative
    """The host's work between two steps."""
    sequence_us: NonNegative
    """And for each sequence in a step, such as sampling its token."""
    kernel_gap_us: NonNegative
    """Between two kernels of a recorded graph."""
    eager_launch_us: NonNegative
    """A step that reads a prompt is not recorded, and lasts at least this long for each kernel."""
    request_us: NonNegative
    """From a client's call until the scheduler has its tokens."""
    routing_skew: Annotated[NonNegative, Field(le=10)]
    """Routers favour some experts: that of rank r is drawn in proportion to r ** -skew."""


class Trainer(Spec):
    """What a training framework and a fleet of chips add to the kernels."""

    format_version: FormatVersion = 1
    description: str = ""
    vector_work: Annotated[NonNegative, Field(le=100)]
    """How many times longer norms, activations and the loss take than one fused kernel each would."""
    routing_wait_us: NonNegative
    """At each op that sorts tokens by expert, for the host to learn the experts' counts and launch their work."""
    overlap_loss: Fraction
    """The share of hidden communication that the work beside it still loses, beyond its cores and HBM."""
    chip_spread: Fraction
    """The standard deviation of the chips' speeds, as a share. All wait for the slowest."""


def load_server(source: str | Path, overrides: Mapping[str, Any]) -> Server:
    """A bundled server or a file, which may say `extends:` and name a bundled one."""
    bundled = files_in(SERVERS_DIR)
    path = find_file(source, bundled, "server")
    data = read_yaml(path)
    if "extends" in data:
        data = read_yaml(find_file(str(data.pop("extends")), bundled, "server", path.parent)) | data
    return parse(Server, without_origins({"name": path.stem, **data, **overrides}), f"server {source}")


def load_trainer(overrides: Mapping[str, Any]) -> Trainer:
    """The bundled one."""
    return parse(Trainer, without_origins({**read_yaml(TRAINER_FILE), **overrides}), "trainer")
