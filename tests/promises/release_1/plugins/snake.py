import numpy as np

from cubevec.plugin import tile_order


@tile_order("snake")
def snake(down, across, band):
    rows, cols = np.divmod(np.arange(down * across), across)
    return rows, np.where(rows % 2, across - 1 - cols, cols)
