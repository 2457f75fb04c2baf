"""Approximate nearest neighbours by binary codes: a vector's signs along fixed random axes.

Codes need no training, so they can be stored, appended to and deleted one by one. Searching them
is a scan of 128 bytes each, and unlike a graph or a set of cells, it misses no small cluster.
"""

import hashlib
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from pml_face.arrays import Floats, Integers, unit_rows

#: Shape (n, CODE_BYTES). Model files and archives hold these, so their making must never change.
Codes: TypeAlias = NDArray[np.uint8]
CODE_BYTES = 128
_BITS = 8 * CODE_BYTES
_VECTORS_AT_ONCE = 4096
# Comparing two codes is cheap and rough. So many are then compared with the query itself.
_RERANK_FACTOR = 20
# A graph compares all pairs. So many bytes put a cosine of 0.4 four deviations from chance.
GRAPH_BYTES = 32


def codes_of(vectors: Floats) -> Codes:
    """Return the binary code of each row, in an array of shape (n, CODE_BYTES)."""
    blocks = np.split(vectors, range(_VECTORS_AT_ONCE, len(vectors), _VECTORS_AT_ONCE))
    return np.vstack([np.packbits(_along_axes(block) > 0, axis=1) for block in blocks])


def nearest_codes(codes: Codes, queries: Codes, count: int) -> Integers:
    """Return the positions of the `count` codes nearest to each query, by Hamming distance.

    Only the first `GRAPH_BYTES` of each code are compared.
    """
    if not (count := min(count, len(codes))):
        return np.empty((len(queries), 0), int)
    codes, queries = (np.ascontiguousarray(each[:, :GRAPH_BYTES]) for each in (codes, queries))
    found = cv2.batchDistance(queries, codes, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=count)
    return np.asarray(found[1], int)


def shortlist(codes: Codes, query: Floats, count: int) -> Integers:
    """Return the positions of the `count` codes most like `query` in direction, nearest first."""
    if not len(codes):
        return np.empty(0, int)
    apart = cv2.batchDistance(
        codes, codes_of(query[None]), cv2.CV_32S, None, None, cv2.NORM_HAMMING, 1
    )[0]
    reranked = min(_RERANK_FACTOR * count, len(codes))
    rough = np.sort(np.argpartition(apart.ravel(), reranked - 1)[:reranked])
    along = _along_axes(query[None])[0]
    parts = np.split(rough, range(_VECTORS_AT_ONCE, len(rough), _VECTORS_AT_ONCE))
    agreement = np.concatenate([np.unpackbits(codes[part], axis=1) @ along for part in parts])
    return rough[np.argsort(-agreement, kind="stable")[:count]]


def likeness(codes: Codes, queries: Floats) -> Floats:
    """Return for each code an estimate that grows with its largest cosine to any of the queries."""
    along = unit_rows(_along_axes(queries)[:, : 8 * codes.shape[1]]).astype(np.float32)
    blocks = np.split(codes, range(_VECTORS_AT_ONCE, len(codes), _VECTORS_AT_ONCE))
    bits = (np.unpackbits(block, axis=1).astype(np.float32) for block in blocks)
    return np.concatenate([(each @ along.T - along.sum(axis=1) / 2).max(axis=1) for each in bits])


def _along_axes(vectors: Floats) -> Floats:
    """Project vectors on the random axes, by random signs and then the Hartley transform.

    That is a rotation which needs no stored matrix.
    """
    flipped = unit_rows(vectors.astype(np.float32))[:, None] * _signs(vectors.shape[1])
    spectra = np.fft.fft(flipped).reshape(len(vectors), flipped.shape[1] * flipped.shape[2])
    return (spectra.real - spectra.imag)[:, :_BITS]


@cache
def _signs(dim: int) -> Floats:
    """Return the fixed random signs for vectors of this dimension.

    They come from a hash, as NumPy does not promise the same random numbers in every release.
    """
    rotations = -(-_BITS // dim)
    noise = np.frombuffer(hashlib.shake_128(b"pml-face").digest(rotations * dim), np.uint8)
    return np.where(noise % 2, 1, -1).astype(np.float32).reshape(rotations, dim)
