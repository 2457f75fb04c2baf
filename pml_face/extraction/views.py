"""Choosing, embedding and caching the augmented views of a gallery clip's faces."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pml_face.arrays import Features, spread
from pml_face.extraction.cache import CacheEntry
from pml_face.faces.views import Portrait, make_view
from pml_face.identity import ClipFeatures, Member
from pml_face.tracking.finder import FaceFinder

# A clip gets the views of at most this many faces. A video's frames vary by themselves already.
_IN_VIDEO, _IN_A_SET, _OF_LOOSE_PHOTOS = 1, 3, 8


def count_views(each: int, faces: int, is_stills: bool, is_loose: bool) -> int:
    """Return how many augmented views a clip gets, where one photo would get `each`."""
    return each * min(
        faces, _OF_LOOSE_PHOTOS if is_loose else _IN_A_SET if is_stills else _IN_VIDEO
    )


def sources(faces: int, count: int) -> list[int]:
    """Return, for each of `count` views, the index of the face that it is made from."""
    chosen = spread(faces, count).tolist()
    return [chosen[number * len(chosen) // count] for number in range(count)]


def views_of(
    portraits: Sequence[Portrait],
    count: int,
    finder: FaceFinder,
    digest: str,
    key_parts: list[object] | None,
) -> Features:
    """Return the embeddings of `count` augmented views, from the cache if possible.

    With no `key_parts`, they are not cached.
    """
    chosen = [portraits[index] for index in sources(len(portraits), count)]
    if key_parts is None:
        return _embed(chosen, finder)
    faces = hashlib.sha256(b"".join(portrait.jpeg for portrait in chosen)).hexdigest()
    entry = CacheEntry.of(digest, [*key_parts, faces])
    if (views := entry.load_views()) is None:
        entry.store_views(views := _embed(chosen, finder))
    return views


def _embed(portraits: Sequence[Portrait], finder: FaceFinder) -> Features:
    """Embed one augmented view of each portrait. The same list always gives the same views."""
    encoder, size, count = finder.encoder, finder.device.batch_size(on_cpu=4), len(portraits)

    def embed(numbers: range) -> Features:
        return encoder.embed([make_view(portraits[number], number) for number in numbers])

    parts = [range(first, min(first + size, count)) for first in range(0, count, size)]
    with ThreadPoolExecutor(finder.device.workers) as pool:
        return np.vstack(list(pool.map(embed, parts)))


def by_occasion(member: Member) -> list[Member]:
    """Split a member of loose photos into one member for each photo, with its own views."""
    if not member.is_loose:
        return [member]
    clip, views = member.clip, member.clip.views
    of_face = np.array([] if views is None else sources(len(clip.features), len(views)))

    def photo(row: int) -> ClipFeatures:
        own = views[of_face == row] if views is not None and row in of_face else None
        return ClipFeatures(clip.name, clip.features[[row]], clip.digest, str(row), views=own)

    return [Member(member.person, photo(row)) for row in range(len(clip.features))]
