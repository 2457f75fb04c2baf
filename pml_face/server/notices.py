"""The archive's messages in the app's words, in which a track is a face."""

import re
from collections.abc import Sequence

from pml_face.archive import Change
from pml_face.names import counted

# Anchored, as a person's name may hold any of these words.
_PLAINER = (
    (r"^Labelled (\d+) track(s?) as ", r"Marked \1 face\2 as "),
    (r"^((?:Ignored|Split off|Erased|Removed [\d a-z]+? with) \d+) track", r"\1 face"),
    (r"( erased? \d+) track(s? in \d+ (videos?( and \d+ photos?)?|photos?))$", r"\1 face\2"),
    (r"^(\d+) track(s? had been confirmed)", r"\1 face\2"),
    (
        r"; indexing again would bring back \d+ labels?$",
        "; its names, apart from drawn boxes, return if you add it again",
    ),
    (r"; `undo` takes it back$", ""),
    (r"^Refitted \S+$", "Learned again from the footage"),
)


def plain(message: str) -> str:
    for pattern, replacement in _PLAINER:
        message, count = re.subn(pattern, replacement, message)
        if count:
            break
    return message


def notice_of(change: Change, warnings: Sequence[str]) -> str:
    sentences, count = list(map(plain, [change.summary, *warnings])), change.renamed_tracks
    if count:
        sentences += [f"With the guesses, that affects {counted(count, 'face')}"]
    return ". ".join(sentences) + "."
