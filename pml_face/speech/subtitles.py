"""Discovery and reading of a video's subtitles, from a sidecar file or an embedded stream."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import chardet

from pml_face.errors import UnreadableClipError
from pml_face.files.digests import file_digest
from pml_face.limits import MAX_SUBTITLE_BYTES
from pml_face.media import Clip
from pml_face.media.audio_reader import sound_tracks
from pml_face.media.containers import open_container
from pml_face.media.files import OUR_SUBTITLES, visible
from pml_face.speech.cues import Cue, is_telemetry, parse_timed_text, spoken_lines, text_of_event
from pml_face.speech.languages import language_of
from pml_face.speech.speakers import Utterance

_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_CODECS = ("ass", "mov_text", "srt", "ssa", "subrip", "text", "webvtt")
_KINDS = ("sdh", "cc", "default")
_ENCODINGS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO


@dataclass(frozen=True)
class Subtitles:
    """A source of subtitles: a sidecar `file`, or else a `stream` of the video."""

    language: str | None
    file: Path | None = None
    stream: int | None = None

    @property
    def sign(self) -> str:
        """A fingerprint that changes when the subtitles are replaced."""
        return file_digest(self.file)[:16] if self.file else f"stream {self.stream}"

    def lines(self, clip: Clip) -> list[Utterance] | None:
        """Return the spoken lines on the video's clock, or None if they are camera telemetry."""
        assert clip.path is not None
        with clip.open_video() as video:
            next(video.timed_frames(), None)
            offset = -video.lead if self.file else video.clock_offset
        if self.file:
            cues = _in_file(self.file, clip.name)
        else:
            with closing(open_container(clip.path)) as container:
                cues = list(_decoded(container, container.streams[self.stream or 0]))
        return None if is_telemetry(cues) else spoken_lines(cues, offset)


def own_subtitles(
    copies: Sequence[Path],
    language: str | None,
    beside: Callable[[Path], dict[str, list[Path]]],
    audio_stream: int | None = None,
) -> list[Subtitles]:
    """List a video's subtitles, the spoken language first and files before streams.

    Forced subtitles are left out.
    """
    found = [
        each
        for video in copies
        for each in _files_of(video, beside(video.parent).get(_first_part(video), []))
    ]
    with closing(open_container(copies[0])) as container:
        sounds = sound_tracks(container, audio_stream)
        spoken = language_of(language or next((each.language for each in sounds), None))
        found += [
            Subtitles(language_of(each.language), stream=each.index)
            for each in container.streams.subtitles
            if each.codec_context and each.codec_context.name in _CODECS
            if not each.disposition & av.stream.Disposition.forced
        ]
    if language:  # the user has said what is spoken, so these would be translations
        found = [each for each in found if each.language in (None, spoken)]
    return sorted(found, key=lambda each: each.language not in (None, spoken))


def subtitle_files(folder: Path) -> dict[str, list[Path]]:
    """Group a folder's subtitle files by the part of their names before any dot."""
    found: dict[str, list[Path]] = {}
    with suppress(OSError):
        for path in visible(folder):
            if path.suffix.lower() in _SUFFIXES and path.is_file():
                found.setdefault(_first_part(path), []).append(path)
    return found


def _first_part(path: Path) -> str:
    return path.name.partition(".")[0].casefold()


def _files_of(video: Path, candidates: Sequence[Path]) -> Iterator[Subtitles]:
    """Yield NAME.srt, NAME.mp4.srt, NAME.English.srt and NAME.en.hi.srt, but not NAME.part2.srt."""
    name = rf"{re.escape(video.stem)}(?:{re.escape(video.suffix)})?((?:\.[^.]+)*)"
    for path in sorted(candidates, key=lambda each: len(each.name)):
        if match := re.fullmatch(name, path.stem, re.IGNORECASE):
            first, *rest = [t for t in match[1].lower().split(".")[1:] if t not in _KINDS] or [""]
            language = language_of(first)
            # After a language, `hi` stands for the hearing impaired, and not for Hindi.
            is_for_it = (language or first in ("", "und")) and rest in ([], ["hi"])
            if is_for_it and "forced" not in first and not _is_ours(path):
                yield Subtitles(language, path)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return OUR_SUBTITLES.encode() in file.readline(100)


def _in_file(path: Path, clip: str) -> list[Cue]:
    def refusal(reason: str) -> UnreadableClipError:
        return UnreadableClipError(clip, f"its subtitles {path.name} {reason}")

    if path.stat().st_size > MAX_SUBTITLE_BYTES:
        raise refusal(f"are beyond the limit of {MAX_SUBTITLE_BYTES // 10**6} MB")
    content = path.read_bytes()
    found = chardet.detect(content, encoding_era=_ENCODINGS, max_bytes=MAX_SUBTITLE_BYTES)
    try:
        text = io.TextIOWrapper(io.BytesIO(content), found["encoding"] or "utf-8").read().strip()
        if not text.startswith("[Script Info]") and (cues := parse_timed_text(text)):
            return cues
        options = {"format_whitelist": "ass,webvtt"}
        with av.open(io.BytesIO(f"{text}\n".encode()), "r", container_options=options) as container:
            return list(_decoded(container, container.streams[0]))
    except UnicodeError as error:
        raise refusal("are in no encoding that is known; save them as UTF-8") from error
    except av.FFmpegError as error:
        raise refusal("are empty, or not SubRip, WebVTT or SubStation Alpha") from error
    except ValueError as error:
        raise refusal(str(error)) from error


def _decoded(container: Any, stream: Any) -> Iterator[Cue]:
    for packet in container.demux(stream):
        if packet.size and packet.pts is not None:
            start = float(packet.pts * packet.time_base)
            end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            parts: Iterable[Any] = packet.decode()
            yield start, end, "\n".join(text_of_event(part.ass.decode()) for part in parts)
