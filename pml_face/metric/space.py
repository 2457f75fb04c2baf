"""The linear map that frames go through before clips are compared."""

from dataclasses import dataclass

import numpy as np

from pml_face.arrays import Clips, Features, Floats, unit_rows

_CLIPS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Space:
    """A map that scales frames to unit length, subtracts `centre`, rescales and applies a matrix.

    With `axes` A of shape (dim, k) alone, the matrix is A. With `core` C of shape (k, k) as well,
    it is I + A(C − I)Aᵀ: C acts within the orthonormal axes, and all other directions are kept.
    With neither, it is the identity.
    """

    centre: Floats
    axes: Floats | None = None
    core: Floats | None = None

    def __post_init__(self) -> None:
        for name in ("centre", "axes", "core"):
            if (array := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.ascontiguousarray(array, np.float32))

    @classmethod
    def without(cls, direction: Floats) -> "Space":
        """Return the map that projects out a unit vector."""
        return cls(0 * direction, direction[:, None], np.zeros((1, 1)))

    def matrix(self) -> Floats:
        """Return the map's matrix, of shape (dim, mapped_dim)."""
        if self.axes is not None and self.core is None:
            return self.axes
        return self.multiply(np.eye(len(self.centre), dtype=np.float32))

    def apply(self, clips: Clips) -> list[Features]:
        """Normalise and centre each clip's frames, and multiply them by the matrix."""
        mapped: list[Features] = []
        for first in range(0, len(clips), _CLIPS_AT_ONCE):
            block = clips[first : first + _CLIPS_AT_ONCE]
            frames = unit_rows(np.vstack(block, dtype=np.float64)).astype(np.float32)
            frames = self.multiply(unit_rows(frames - self.centre))
            mapped += np.split(frames, np.cumsum([len(clip) for clip in block[:-1]], dtype=int))
        return mapped

    def then(self, other: "Space") -> "Space":
        """Return the composition of this map and, after it, the other's matrix."""
        return Space(self.centre, other.multiply(self.matrix()))

    def multiply(self, frames: Floats) -> Floats:
        """Multiply rows by the matrix alone, without normalising or centring them."""
        if self.axes is None:
            return frames
        along = frames @ self.axes
        return along if self.core is None else frames + (along @ self.core - along) @ self.axes.T
