"""The rewording of the archive's messages for the web app, which calls a track a face."""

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
    (r"; --include lifts a pattern$", ""),
    (r"; `pml-face index --speech` does that$", ""),
    (r"^Refitted \S+$", "Learned again from the footage"),
)


def plain(message: str) -> str:
    """Return an archive's message in the web app's wording."""
    for pattern, replacement in _PLAINER:
        message, count = re.subn(pattern, replacement, message)
        if count:
            break
    return message


def notice_of(change: Change, warnings: Sequence[str]) -> str:
    """Return the text that the web app shows after a change, with its warnings."""
    sentences, count = list(map(plain, [change.summary, *warnings])), change.renamed_tracks
    if count:
        sentences += [f"With the guesses, that affects {counted(count, 'face')}"]
    return ". ".join(sentences) + "."
