"""A video's own subtitles, in a file beside it or in a stream of it."""

import html
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from langcodes import Language, tag_is_valid

from pml_face.errors import UnreadableClipError
from pml_face.files.digests import file_digest
from pml_face.limits import MAX_SUBTITLE_BYTES
from pml_face.media import Clip
from pml_face.media.files import OUR_SUBTITLES, visible
from pml_face.media.video import open_container
from pml_face.speech.speakers import Said

#: Its start, its end and its text.
Cue = tuple[float, float, str]

_SUFFIXES, _FORMATS = (".srt", ".vtt", ".ass", ".ssa"), "srt,webvtt,ass"
_CODECS = ("ass", "mov_text", "srt", "ssa", "subrip", "text", "webvtt")
_KINDS = ("sdh", "cc", "default")
_TURN = re.compile(r"^ ?(?:[-–—](?!\d)|>>)", re.MULTILINE)  # a dash starts each speaker's part
_MARKUP = re.compile(r"\{\\[^{}]*\}")
# Such as [door slams], (sighs) and ANN:
_NOT_WORDS = re.compile(r"\[[^\[\]]*\]|^\s*\([^()]*\)|^\s*[A-Z][A-Z .]{2,30}:\s")
_SAME_MOMENT = 0.05  # seconds


@dataclass(frozen=True)
class Subtitles:
    """In the `file`, or else in the video's `stream`."""

    language: str | None
    file: Path | None = None
    stream: int | None = None

    @property
    def sign(self) -> str:
        """What differs when other subtitles have come."""
        return file_digest(self.file)[:16] if self.file else f"stream {self.stream}"

    def lines(self, clip: Clip) -> list[Said]:
        """By the clock of the pictures."""
        assert clip.path is not None
        with clip.open_video() as video:
            next(video.timed_frames(), None)
            offset = -video.lead if self.file else video.clock_offset
        if self.file:
            cues = _in_file(self.file, clip.name)
        else:
            with closing(open_container(clip.path)) as container:
                cues = list(_cues(container, container.streams[self.stream or 0]))
        lines = (
            part
            for start, end, text in _unrolled(cues)
            for part in _turns(start + offset, end + offset, text)
        )
        return sorted(dict.fromkeys(lines), key=lambda line: line.start)


def own_subtitles(
    copies: Sequence[Path], language: str | None, beside: Callable[[Path], dict[str, list[Path]]]
) -> Subtitles | None:
    """Those in the language spoken come first, and a file before a stream. None are forced ones."""
    found = [
        each
        for video in copies
        for each in _files_of(video, beside(video.parent).get(_first_part(video), []))
    ]
    with closing(open_container(copies[0])) as container:
        sound = container.streams.best("audio")
        spoken = _language(language or (sound and sound.language))
        found += [
            Subtitles(_language(each.language), stream=each.index)
            for each in container.streams.subtitles
            if each.codec_context and each.codec_context.name in _CODECS
            if not each.disposition & av.stream.Disposition.forced
        ]
    if language:  # the user has said what is spoken, so these would be translations
        found = [each for each in found if each.language in (None, spoken)]
    return min(found, key=lambda each: each.language not in (None, spoken), default=None)


def subtitle_files(folder: Path) -> dict[str, list[Path]]:
    """By the part of their names before any dot."""
    found: dict[str, list[Path]] = {}
    with suppress(OSError):
        for path in visible(folder):
            if path.suffix.lower() in _SUFFIXES and path.is_file():
                found.setdefault(_first_part(path), []).append(path)
    return found


def _first_part(path: Path) -> str:
    return path.name.partition(".")[0].casefold()


def _files_of(video: Path, candidates: Sequence[Path]) -> Iterator[Subtitles]:
    """NAME.srt, NAME.mp4.srt and NAME.en.sdh.srt, but not NAME.part2.srt."""
    name = rf"{re.escape(video.stem)}(?:{re.escape(video.suffix)})?((?:\.[^.]+)*)"
    for path in sorted(candidates, key=lambda each: len(each.name)):
        if match := re.fullmatch(name, path.stem, re.IGNORECASE):
            tags = [tag for tag in match[1].lower().split(".")[1:] if tag not in _KINDS]
            is_for_it = len(tags) < 2 and all(map(_language, tags))
            if is_for_it and not _is_ours(path):
                yield Subtitles(_language(next(iter(tags), None)), path)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return OUR_SUBTITLES.encode() in file.readline(100)


def _language(tag: Any) -> str | None:
    return Language.get(tag).language if tag and tag_is_valid(tag) else None


def _in_file(path: Path, clip: str) -> list[Cue]:
    def refusal(reason: str) -> UnreadableClipError:
        return UnreadableClipError(clip, f"its subtitles {path.name} {reason}")

    if path.stat().st_size > MAX_SUBTITLE_BYTES:
        raise refusal(f"are beyond the limit of {MAX_SUBTITLE_BYTES // 10**6} MB")
    try:
        text = (content := path.read_bytes()).decode(json.detect_encoding(content)).strip()
    except UnicodeDecodeError as error:
        raise refusal("are not Unicode text; save them as UTF-8") from error
    try:
        options = {"format_whitelist": _FORMATS}
        with av.open(io.BytesIO(f"{text}\n".encode()), "r", container_options=options) as container:
            return list(_cues(container, container.streams[0]))
    except av.FFmpegError as error:
        raise refusal("are empty, or not SubRip, WebVTT or SubStation Alpha") from error


def _cues(container: Any, stream: Any) -> Iterator[Cue]:
    for packet in container.demux(stream):
        if packet.size and packet.pts is not None:
            start = float(packet.pts * packet.time_base)
            end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            parts: Iterable[Any] = packet.decode()
            yield start, end, "\n".join(part.dialogue.decode() for part in parts)


def _unrolled(cues: Iterable[Cue]) -> Iterator[Cue]:
    """Captions that roll up show each row again above the next, and in between for an instant."""
    shown, until = "", -math.inf
    for start, end, text in cues:
        rows = [
            row.strip() for row in html.unescape(_MARKUP.sub("", text)).split("\n") if row.strip()
        ]
        goes_on = rows[:1] == [shown] and start - until < _SAME_MOMENT
        is_rolled = goes_on and (len(rows) > 1 or end - start < _SAME_MOMENT)
        yield start, end, "\n".join(rows[is_rolled:])
        shown, until = rows[-1] if rows else "", end


def _turns(start: float, end: float, text: str) -> Iterator[Said]:
    """A cue's time is shared among its speakers by the length of their parts."""
    parts = (" ".join(_NOT_WORDS.sub("", each).split()) for each in _TURN.split(text))
    kept = [part for part in parts if any(map(str.isalnum, part))]
    pace = (end - start) / max(1, sum(map(len, kept)))
    for part in kept:
        if (until := start + pace * len(part)) > 0:
            yield Said(max(start, 0), until, part)
        start = until
