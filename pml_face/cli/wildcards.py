"""Expansion of * and ? in file names, which Windows shells leave to the program."""

import glob
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

#: For each command that takes several files, how many of its arguments come before them.
_FILES_FROM = dict(
    classify=1, scan=1, index=1, remove=1, find=1, enroll=2, cluster=0, track=0, adapt=0
)
_TAKE_TEXT = ("--exclude", "--person")


def expanded(tokens: Sequence[str]) -> list[str]:
    """Return the arguments with wildcards in file names expanded.

    A person's name, a pattern to exclude and a pattern that matches no file are left unchanged.
    """
    if not tokens or tokens[0] not in _FILES_FROM:
        return list(tokens)
    first = 1 + _FILES_FROM[tokens[0]]
    result = list(tokens[:first])
    for before, token in pairwise(tokens[first - 1 :]):
        is_pattern = (
            {"*", "?"} & set(token) and before not in _TAKE_TEXT and not Path(token).exists()
        )
        # Brackets are literal characters on Windows.
        found = sorted(glob.glob(token.replace("[", "[[]"))) if is_pattern else []  # noqa: PTH207
        result += found or [token]
    return result
