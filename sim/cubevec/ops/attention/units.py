"""What attention kernels ask of a cube and a vector unit, whether those share a core or not."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple, Protocol

from cubevec.number_formats.catalog import NumberFormat
from cubevec.ops.vector.row_launch import FP32, Work, alongside, narrowing, run_vector
from cubevec.program import costs
from cubevec.program.affine import Index
from cubevec.program.launch import LaunchBuilder
from cubevec.program.operands import Meaning, Region, Tensor, Tile, View
from cubevec.program.rings import Ring
from cubevec.program.streams import Stream


class Tiling(NamedTuple):
    """A block keeps `rows` rows of scores, and steps through their columns `cols` at a time."""

    rows: int
    cols: int
    stages: int
    """Buffers of each operand that changes from step to step."""
    in_flight: int
    """Tiles of scores on their way at once. With one, the cube and the vector unit take turns."""
    piece_elements: int
    """What a vector core of its own takes of a tile at a time."""
    band: int
    """The rows of one tile of scores; a block's bands take turns."""
    paired: bool
    """Two blocks with the same keys make up each instruction of cubes that work in pairs."""


class Matrix(NamedTuple):
    """An operand of the cube, which reads a tile either way round."""

    view: View
    transposed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns, as the cube sees them."""
        return (self.view.cols, self.view.rows) if self.transposed else (self.view.rows, self.view.cols)

    @property
    def T(self) -> "Matrix":
        """The other way round."""
        return Matrix(self.view, not self.transposed)

    def part(self, rows: int, cols: int, row: Index = 0, col: Index = 0) -> "Matrix":
        """A rectangle within it."""
        if self.transposed:
            return self.T.part(cols, rows, col, row).T
        return Matrix(self.view.part(rows, cols, row, col))


class Product(NamedTuple):
    """left x right^T."""

    left: Matrix
    right: Matrix
    useful_share: float = 1
    """The share of it that is neither masked nor past the end."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """m, n and k."""
        return self.left.shape[0], *self.right.shape

    def into(self, total: View, adds: Index, statistics: Sequence[View] = ()) -> Meaning:
        """It replaces `total`, or `adds` to it. With the total's statistics and its own, both are rescaled."""
        attributes = {"transposed": (self.left.transposed, self.right.transposed), "adds": adds}
        inputs = (self.left.view, self.right.view, *statistics)
        return Meaning("product", total.part(*self.shape[:2]), inputs, attributes)


class Piece(NamedTuple):
    """Rows of a tile, from `row` on, that a vector stream holds."""

    stream: Stream
    row: Index
    inputs: Sequence[View]
    outputs: Sequence[View]
    statistics: View | None = None
    """Room for each row's maximum and sum, which go with its weights."""


class Operand(Protocol):
    """A tensor's tiles on their way to the cube."""

    def holding(self, region: Region) -> AbstractContextManager[Matrix]:
        """Fetch a region; inside, the cube can read it."""


class Scores(Protocol):
    """The trip of score tiles from the cube to the vector unit and, as weights, back."""

    def pieces(self, *products: Product) -> Iterator[Piece]:
        """Multiply, and hand the results to the vector unit."""

    def returned(self) -> AbstractContextManager[list[Matrix]]:
        """Inside, the cube can read what the vector unit made of them."""


class Total(Protocol):
    """A sum of products over all of a block's steps."""

    def summing(self) -> AbstractContextManager[object]:
        """Start from zero."""

    def rescaling(self, rows: int) -> list[Work]:
        """What the softmax must itself do to the sum when its rows' maxima move."""

    def add(self, row: Index, product: Product) -> None:
        """Add a product to the rows from `row` on."""

    def store(self, target: Region, statistics: Region | None = None) -> None:
        """Write it out. A rescaled sum is first divided by the sum of its weights, which `statistics` can keep."""


class Units(Protocol):
    """The cores of one block. `first` multiplies before the vector unit's turn, `second` after it."""

    launch: LaunchBuilder
    first: Stream
    second: Stream
    keeps_keys: bool
    """Whether a tile read by `first` is worth holding until `second` is done with it."""

    def operand(self, tensor: Tensor, rows: int, slots: int, *readers: Stream) -> Operand:
        """Tiles of whole rows. What the cube cannot multiply as stored passes through the vector unit."""

    def compute(self, piece: Piece, meaning: Meaning, *work: Work) -> None:
        """Vector work on a piece of scores."""

    def scores(self, count: int = 1, returned: bool = True) -> Scores:
        """For `count` products at a time."""

    def total(self, target: Tensor) -> Total:
        """For the rows of `target` that a block makes."""

    def online_softmax(self, target: Tensor) -> tuple[Scores, Total]:
        """Scores whose rows' statistics go with them, and a total that is rescaled by those."""

    def adder(self, target: Tensor) -> "Adder":
        """For products with a row for each column of scores."""


class Adder(Protocol):
    """Products that are added to global memory, since several blocks share their rows."""

    def add(self, target: Region, product: Product) -> None:
        """target += product."""


class Staged:
    """Tiles that are loaded straight into the cube's staging buffer."""

    def __init__(self, tensor: Tensor, rows: int, slots: int, readers: Sequence[Stream]) -> None:
        core, self._readers = readers[0].core, readers
        self._loader = core.stream(f"{tensor.name} loader")
        tile = Tile("staging", rows, tensor.cols, tensor.dtype)
        self._ring = core.launch.ring(tensor.name, self._loader, readers, slots, [tile])

    @contextmanager
    def holding(self, region: Region) -> Iterator[Matrix]:
        """Fetch a region; inside, the cube can read it."""
        with self._ring.fill() as (slot,):
            view = self._loader.load(slot, region)
        with drained(self._ring, self._readers):
            yield Matrix(view)


@contextmanager
def drained(ring: Ring, readers: Sequence[Stream]) -> Iterator[None]:
    """All the readers hold the ring's next full slot."""
    with ExitStack() as held:
        for reader in readers:
            held.enter_context(ring.drain(reader))
        yield


def multiply(cube: Stream, meaning: Meaning, product: Product, cost: costs.Cost) -> None:
    """What a mask hides counts as padding."""
    (m, n, k), share = product.shape, product.useful_share
    masked_ps = round(cost["useful_ps"] * (1 - share))
    cost = cost | {"useful_ps": cost["useful_ps"] - masked_ps, "padding_ps": cost["padding_ps"] + masked_ps}
    cube.cube_work(cost, meaning, (), flops=round(2 * m * n * k * share))


def finish(stream: Stream, result: View, sums: Sequence[View], dtype: NumberFormat) -> None:
    """From a sum, and its statistics if it has any, to what is stored."""
    rescaled = len(sums) > 1
    chain = ("mul_fp32",) * rescaled + narrowing(stream.core.launch.chip.vector_unit, dtype)
    meaning = Meaning("normalize" if rescaled else "convert", result, tuple(sums))
    run_vector(stream, meaning, (chain, result.rows * result.cols))


def statistics_tile(rows: int) -> Tile:
    """Room for each row's maximum and its sum of exponentials."""
    return Tile("vector", rows, 2, FP32)


def cleared(stream: Stream, sums: Sequence[View]) -> None:
    """Start a sum, and its statistics if it has any, from nothing."""
    for view in sums:
        alongside(stream, "clear", view)
