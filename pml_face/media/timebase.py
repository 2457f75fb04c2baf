"""Converting between seconds, frame numbers and SMPTE timecodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import numpy as np

from pml_face.media.clip import Clip
from pml_face.media.containers import as_fraction

NTSC = Fraction(1000, 1001)
_USUAL_RATE = Fraction(25)
_TIMECODE = re.compile(r"(\d\d)[:;.](\d\d)[:;.](\d\d)([:;.,])(\d{1,3})")
_COMMON_RATES = (5, 10, 12, 15, 20, 24, 25, 30, 48, 50, 60, 90, 100, 120, 240)
_FRAMES_TIMED = 1000


@dataclass(frozen=True)
class Timebase:
    """A video's frame rate and start timecode.

    `timecode` is the first frame's. A semicolon before its frames means drop-frame.

    `lead` is how many seconds a player runs before that frame, as when the sound starts first.
    """

    rate: Fraction = _USUAL_RATE
    timecode: str | None = None
    lead: float = 0.0
    has_sound: bool = False

    @classmethod
    def of(cls, clip: Clip, fps: float) -> "Timebase":
        """Read a clip's timebase. Separate pictures count as 1/fps apart."""
        if clip.file is None or clip.is_stills:
            return cls(Fraction(fps).limit_denominator(1001))
        with clip.open_video() as video:
            claimed = as_fraction(video.stream.guessed_rate or video.stream.average_rate)
            packets = islice(video.packets(), _FRAMES_TIMED)
            stamps = [float(p.pts * p.time_base) for p in packets if p.pts is not None]
            rate = _measured(_standard(claimed or _USUAL_RATE), stamps)
            return cls(rate, video.timecode, video.lead, video.has_sound)

    @property
    def is_drop_frame(self) -> bool:
        written = _TIMECODE.fullmatch(self.timecode or "")
        return bool(written and written[4] != ":" and self.rate in (30 * NTSC, 60 * NTSC))

    @property
    def first_frame(self) -> int:
        """The number of the first frame, counted from timecode 00:00:00:00 as editors do."""
        if not (written := _TIMECODE.fullmatch(self.timecode or "")):
            return 0
        minutes = 60 * int(written[1]) + int(written[2])
        labels = (60 * minutes + int(written[3])) * self._per_second + int(written[5])
        return labels - self._dropped * (minutes - minutes // 10)

    def timecode_of(self, frame: int) -> str:
        """Return the SMPTE timecode of a frame, where the video's first is frame 0.

        Drop-frame skips the first labels of every minute but each tenth. Past midnight the hours
        go on from 24, so that a later frame always has a later timecode.
        """
        frame += self.first_frame
        per_minute = 60 * self._per_second - self._dropped
        tens, rest = divmod(frame, 10 * per_minute + self._dropped)
        frame += self._dropped * (9 * tens + max(rest - self._dropped, 0) // per_minute)
        seconds, frames = divmod(frame, self._per_second)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.is_drop_frame else ':'}{frames:02}"

    @property
    def _per_second(self) -> int:
        return max(1, round(self.rate))

    @property
    def _dropped(self) -> int:
        return self._per_second // 15 if self.is_drop_frame else 0


def _measured(claimed: Fraction, stamps: Sequence[float]) -> Fraction:
    """Return the frame rate that the timestamps show, or `claimed` if they agree with it.

    For uneven frames, FFmpeg claims a grid that they all fit, or their average with gaps.
    """
    steps = np.diff(np.unique(stamps))
    if len(steps) < 2:
        return claimed
    is_on_time = np.abs(steps * float(claimed) - 1) < 0.001 * float(claimed) + 1e-3
    if is_on_time.all():  # to the millisecond, as some containers round
        return claimed
    usual = np.median(steps)
    rate = 1 / steps[(steps > 0.4 * usual) & (steps < 1.6 * usual)].mean()
    nearest = min(_COMMON_RATES, key=lambda common: abs(rate / common - 1))
    if abs(rate / nearest - 1) > 0.03:
        return claimed if abs(rate / claimed - 1) < 0.03 else Fraction(max(1, round(rate)))
    # Uneven stamps cannot tell 30 from 29.97, so the rate that the file states decides that.
    return nearest * (NTSC if claimed.denominator == NTSC.denominator else Fraction(1))


def _standard(rate: Fraction) -> Fraction:
    """Snap a rate to the exact NTSC one, as some files write 30000/1001 as 2997/100."""
    ntsc = round(rate) * NTSC
    return ntsc if abs(rate - ntsc) < rate / 100_000 else rate
