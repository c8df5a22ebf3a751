"""Tables of fixed-width rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def joined(blocks: Sequence[NDArray[np.void]]) -> NDArray[np.void]:
    """Many times faster than np.concatenate, which copies rows field by field."""
    return np.frombuffer(bytearray().join([block.tobytes() for block in blocks]), blocks[0].dtype)
