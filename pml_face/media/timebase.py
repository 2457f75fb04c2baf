"""A video's own way to count time: frames at its rate, from its start timecode."""

import re
from dataclasses import dataclass
from fractions import Fraction

from pml_face.media.clip import Clip
from pml_face.media.video import Video

_USUAL_RATE = Fraction(25)
_TIMECODE = re.compile(r"(\d\d)[:;.](\d\d)[:;.](\d\d)([:;.,])(\d{1,3})")
_NTSC = Fraction(1000, 1001)


@dataclass(frozen=True)
class Timebase:
    """`timecode` is the first frame's. A semicolon before its frames means drop-frame."""

    rate: Fraction = _USUAL_RATE
    timecode: str | None = None

    @classmethod
    def of(cls, clip: Clip, fps: float) -> "Timebase":
        """Separate pictures count as 1/fps apart."""
        if clip.file is None or clip.is_stills:
            return cls(Fraction(fps).limit_denominator(1001))
        with Video(clip.file) as video:
            rate = video.stream.guessed_rate or video.stream.average_rate or _USUAL_RATE
            return cls(_standard(Fraction(rate)), video.timecode)

    @property
    def is_drop_frame(self) -> bool:
        written = _TIMECODE.fullmatch(self.timecode or "")
        return bool(written and written[4] != ":" and self.rate in (30 * _NTSC, 60 * _NTSC))

    @property
    def first_frame(self) -> int:
        """Counted from midnight, as editors count."""
        if not (written := _TIMECODE.fullmatch(self.timecode or "")):
            return 0
        minutes = 60 * int(written[1]) + int(written[2])
        labels = (60 * minutes + int(written[3])) * self._per_second + int(written[5])
        return labels - self._dropped * (minutes - minutes // 10)

    def frame_at(self, seconds: float) -> int:
        """The frame that appears so long after the first."""
        return self.first_frame + round(seconds * self.rate)

    def label(self, frame: int) -> str:
        """Drop-frame skips the first labels of every minute but each tenth."""
        per_minute = 60 * self._per_second - self._dropped
        tens, rest = divmod(frame, 10 * per_minute + self._dropped)
        frame += self._dropped * (9 * tens + max(rest - self._dropped, 0) // per_minute)
        seconds, frames = divmod(frame, self._per_second)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.is_drop_frame else ':'}{frames:02}"

    @property
    def _per_second(self) -> int:
        return max(1, round(self.rate))

    @property
    def _dropped(self) -> int:
        return self._per_second // 15 if self.is_drop_frame else 0


def _standard(rate: Fraction) -> Fraction:
    """Some files write 30000/1001 as 2997/100."""
    ntsc = round(rate) * _NTSC
    return ntsc if abs(rate - ntsc) < rate / 100_000 else rate
