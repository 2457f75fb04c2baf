"""Parsing of subtitle cues into spoken lines, without markup, repetition or camera telemetry."""

import html
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from pml_face.speech.speakers import Utterance

#: A cue's start, end and text.
Cue = tuple[float, float, str]

_STAMP = r"(?:(\d{1,4}) ?: ?)?(\d\d?) ?: ?(\d\d?)(?: ?[.,:] ?(\d{1,6}))?"
_TIMING = re.compile(rf"(?m)^[ \t]*(-?){_STAMP}[ \t]*--?>[ \t]*{_STAMP}.*$")
_BROKEN_TIMING = re.compile(r"(?m)^[- \t\d:.,]{3,20}-->.*$")
_VTT_BLOCK = re.compile(r"\n[ \t]*\n(?:NOTE|STYLE|REGION)\b.*(?:\n.+)*")
_TAG = re.compile(r"</?[a-zA-Z][^<>\n]{0,200}>|<[\d:.]+>")
_OVERRIDE = re.compile(r"(\{[^{}]*\})")  # of SubStation Alpha
_BORROWED_OVERRIDE = re.compile(r"\{\\[^{}]*\}")
_LINE_BREAK = re.compile(r"<[bB][rR] ?/?>|\\N")
_DRAWING_MODE = re.compile(r"\\p(\d+)")
_TURN = re.compile(r"^ ?(?:[-–—](?!\d)|>>)", re.MULTILINE)  # a dash starts each speaker's part
_NOISE = re.compile(r"\[[^\[\]]*\]|^\s*\([^()]*\)")  # such as [door slams] and (sighs)
_SPEAKER = re.compile(r"\s*([A-Z][A-Z.]{1,20}(?: [A-Z.]{1,20}){0,2}):\s")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_SAME_MOMENT, _LONGEST_ROLL = 0.05, 0.15  # seconds


def parse_timed_text(text: str) -> list[Cue]:
    """Parse SubRip or WebVTT text into cues, and raise `ValueError` for an unreadable timing.

    FFmpeg is not used, as it stops silently at the first malformed cue.
    """
    text = text.replace("\0", "")
    text, cues = _VTT_BLOCK.sub("", text) if text.startswith("WEBVTT") else text, []
    if broken := next((m for m in _BROKEN_TIMING.finditer(text) if not _TIMING.match(m[0])), None):
        raise ValueError(f"have a timing that cannot be read: {broken[0].strip()[:60]}")
    for timing, following in pairwise([*_TIMING.finditer(text), None]):
        assert timing
        body = text[timing.end() : following.start() if following else None]
        if following:  # without the next cue's number or id
            *rows, last = body.rstrip().split("\n")
            is_attached = not body.rstrip(" \t").endswith("\n\n")
            is_apart = bool(rows[1:]) and not rows[-1].strip()
            is_number = last.strip().isdigit()
            is_id = (is_apart and (is_attached or is_number)) or (
                is_number and is_attached and rows[1:]
            )
            body = "\n".join(rows) if is_id else body
        start, end = _seconds(*timing.groups()[1:5]), _seconds(*timing.groups()[5:])
        bare = _BORROWED_OVERRIDE.sub("", _TAG.sub("", _LINE_BREAK.sub("\n", body)))
        cues.append((-start if timing[1] else start, end, bare.replace("\\h", " ")))
    return cues


def text_of_event(event: str) -> str:
    """Return the words of a SubStation event, as FFmpeg gives any subtitle, without drawings."""
    is_drawing, words = False, []
    for part in _OVERRIDE.split(event.split(",", 8)[-1]):
        if not _OVERRIDE.fullmatch(part):
            words.append("" if is_drawing else part)
        elif modes := _DRAWING_MODE.findall(part):
            is_drawing = modes[-1].strip("0") != ""
    return re.sub(r"\\[Nn]", "\n", "".join(words)).replace("\\h", " ")


def is_telemetry(cues: Sequence[Cue]) -> bool:
    """Return whether the cues are camera telemetry: one repeated text with changing numbers."""
    forms = Counter(
        "".join(filter(str.isalpha, text)) for *_, text in cues if len(_NUMBER.findall(text)) >= 3
    )
    is_one_long = len(cues) == 1 and len(_NUMBER.findall(cues[0][2])) >= 6
    return is_one_long or 2 * sum(count for count in forms.values() if count > 1) > len(cues)


def spoken_lines(cues: Iterable[Cue], offset: float) -> list[Utterance]:
    """Convert cues to sorted, unique lines, one per speaker's turn, shifted by `offset` seconds."""
    parts = [(start, end, _TURN.split(text)) for start, end, text in _unrolled(cues)]
    prefixes = Counter(m[1] for *_, own in parts for p in own if (m := _SPEAKER.match(p)))
    lines = (
        line
        for start, end, own in parts
        for line in _timed(start + offset, end + offset, [_words(p, prefixes) for p in own])
    )
    return sorted(dict.fromkeys(lines), key=lambda line: line.start)


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + int(seconds) + float(f"0.{fraction or 0}")


def _unrolled(cues: Iterable[Cue]) -> Iterator[Cue]:
    """Yield the cues without the rows that roll-up captions repeat from the previous cue."""
    shown, until, is_rolling = list[str](), -math.inf, False
    for start, end, text in cues:
        rows = [row.strip() for row in html.unescape(text).split("\n") if row.strip()]
        most = min(len(rows), len(shown), 4) if start - until < _LONGEST_ROLL else 0
        repeated = max((n for n in range(1, most + 1) if rows[:n] == shown[-n:]), default=0)
        is_whole = len(rows) == 1 or (rows == shown and not is_rolling)
        is_said_twice = is_whole and end - start >= _SAME_MOMENT
        yield start, end, "\n".join(rows if is_said_twice else rows[repeated:])
        shown, until, is_rolling = rows, end, repeated > 0 and not is_said_twice


def _words(part: str, prefixes: Counter[str]) -> str:
    """Strip sound descriptions and a speaker's name. In all-capitals text the name must recur."""
    part = _NOISE.sub("", part)
    if prefix := _SPEAKER.match(part):
        rest = part[prefix.end() :]
        stands_out = rest != rest.upper() and (prefix[1].count(" ") < 2 or "." in prefix[1])
        part = _NOISE.sub("", rest) if stands_out or prefixes[prefix[1]] > 1 else part
    return " ".join(part.split())


def _timed(start: float, end: float, parts: Sequence[str]) -> Iterator[Utterance]:
    """Divide a cue's time among its speakers, in proportion to the length of their text."""
    kept = [part for part in parts if any(map(str.isalnum, part))]
    pace = (end - start) / max(1, sum(map(len, kept)))
    for part in kept:
        if (until := start + pace * len(part)) > 0:
            yield Utterance(max(start, 0), until, part)
        start = until
