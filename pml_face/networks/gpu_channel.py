"""A connection to the GPU server, whose arrays pass through memory that both ends have mapped."""

import math
import mmap
import os
from collections.abc import Sequence
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: The shape and the type of each of some arrays.
Layout: TypeAlias = list[tuple[tuple[int, ...], str]]

_ALIGNMENT = 64  # bytes


class Channel:
    """One end of a connection. The two ends take turns, and each overwrites the other's arrays.

    The memory has no name, so no other process can open it, and it is freed with the channel.
    """

    def __init__(self, connection: Connection, descriptor: int) -> None:
        self.connection, self._file = connection, os.fdopen(descriptor, "r+b", buffering=0)
        self._memory = np.empty(0, np.uint8)

    @classmethod
    def offered(cls, connection: Connection) -> Self:
        """Make the memory, and pass it to the other end."""
        channel = cls(connection, os.memfd_create("pml-face"))
        send_handle(connection, channel._file.fileno(), None)
        return channel

    @classmethod
    def accepted(cls, connection: Connection) -> Self:
        return cls(connection, recv_handle(connection))

    def arrays(self, layout: Layout) -> list[NDArray[Any]]:
        """Return views of the shared memory, which grows if need be."""
        sizes = [math.prod(shape) * np.dtype(kind).itemsize for shape, kind in layout]
        starts = np.cumsum([0, *(size + -size % _ALIGNMENT for size in sizes)]).tolist()
        if (needed := starts[-1]) > len(self._memory):
            if needed > os.fstat(self._file.fileno()).st_size:
                self._file.truncate(2 * needed)
            self._memory = np.frombuffer(mmap.mmap(self._file.fileno(), 0), np.uint8)
        return [
            self._memory[start : start + size].view(kind).reshape(shape)
            for (shape, kind), start, size in zip(layout, starts, sizes, strict=False)
        ]

    def write(self, arrays: Sequence[NDArray[Any]]) -> Layout:
        """Copy arrays into the shared memory, and return the layout by which to read them."""
        layout = [(each.shape, each.dtype.str) for each in arrays]
        for view, each in zip(self.arrays(layout), arrays, strict=True):
            view[...] = each
        return layout

    def close(self) -> None:
        self.connection.close()
        self._file.close()
