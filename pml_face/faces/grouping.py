"""Grouping tracks by person, without names."""

from collections.abc import Sequence

import numpy as np

from pml_face.faces.track import Track


def group_tracks(recordings: Sequence[Sequence[Track]], same_person: float) -> list[list[Track]]:
    """Average-linkage clustering in which faces that share a frame stay apart.

    Parameters
    ----------
    recordings
        The tracks of each video.
    same_person
        Groups merge while the mean cosine between their tracks is at least this.
    """
    tracks = [track for recording in recordings for track in recording]
    if not tracks:
        return []
    appearances = np.array([track.appearance for track in tracks])
    likeness = appearances @ appearances.T
    np.fill_diagonal(likeness, -np.inf)
    first = 0
    for recording in recordings:
        for i, j in _meetings(recording):
            likeness[first + i, first + j] = likeness[first + j, first + i] = -np.inf
        first += len(recording)

    # A chain of nearest neighbours finds the same merges as the naive search, in quadratic time.
    groups = {index: [track] for index, track in enumerate(tracks)}
    unfinished, chain = set(groups), list[int]()
    while unfinished:
        chain = chain or [min(unfinished)]
        tip = chain[-1]
        nearest = int(likeness[tip].argmax())
        if likeness[tip, nearest] < same_person:
            unfinished.remove(chain.pop())
            likeness[:, tip] = -np.inf
        elif len(chain) > 1 and likeness[tip, chain[-2]] == likeness[tip, nearest]:
            keep, drop = sorted([chain.pop(), chain.pop()])
            share = len(groups[keep]) / (len(groups[keep]) + len(groups[drop]))
            merged = share * likeness[keep] + (1 - share) * likeness[drop]
            likeness[keep] = likeness[:, keep] = merged
            likeness[:, drop] = -np.inf
            groups[keep] += groups.pop(drop)
            unfinished.remove(drop)
        else:
            chain.append(nearest)
    return list(groups.values())


def _meetings(tracks: Sequence[Track]) -> list[tuple[int, int]]:
    starts, ends = np.array([(track.start, track.end) for track in tracks]).reshape(-1, 2).T
    overlapping = np.triu((starts[:, None] < ends) & (starts < ends[:, None]), k=1)
    return [(i, j) for i, j in np.argwhere(overlapping) if tracks[i].meets(tracks[j])]
