"""Regenerate the table of docs/editors.md: whether MLT shows the right frames of the exports.

It needs `melt` and `ffmpeg`, the extra `test`, and the package `otio-kdenlive-adapter`.
"""

import argparse
import hashlib
import io
import subprocess
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import av
import numpy as np
import opentimelineio as otio
from lxml import etree
from tables import publish

from pml_face import Archive
from pml_face.report.outputs import Outputs
from pml_face.timeline import Timeline, spans

WIDTH, HEIGHT = 640, 360  # of both shows
_COPIED_SECONDS, _DRAMA_CLIPS = 40, 30
_UNEVEN = "settb=1/3000,setpts='(N+mod(N,3)/10)/30/TB',select='lt(mod(n,100),70)+mod(n,2)'"
#: The filter and the start timecode of each copy of the sitcom's beginning.
COPIES = {
    "23.976": ("null", "01:00:00:00"),
    "25": ("setpts=N/25/TB,fps=25", "10:00:00:00"),
    "29.97 drop-frame": ("setpts=N*1001/30000/TB,fps=30000/1001", "01:00:58;00"),
    "a variable rate": (_UNEVEN, "02:00:00:00"),
}


def copy_of(video: Path, target: Path, filters: str, timecode: str) -> Path:
    """Encode the beginning of a video again, with other timing and a start timecode."""
    target.parent.mkdir(exist_ok=True)
    timing = ["-vf", filters, "-fps_mode", "passthrough", "-timecode", timecode]
    timing += ["-enc_time_base", "1/3000", "-r", "30"] * (filters == _UNEVEN)
    reading = ["ffmpeg", "-v", "error", "-t", str(_COPIED_SECONDS), "-i", str(video)]
    subprocess.run([*reading, *timing, "-preset", "veryfast", str(target)], check=True)
    return target


def frames_of(video: str | Path) -> Iterator[tuple[float, bytes]]:
    """Yield each frame's time and a checksum of its luma."""
    with av.open(str(video)) as container:
        for frame in container.decode(video=0):
            luma = np.ascontiguousarray(frame.to_ndarray(format="yuv420p")[:HEIGHT])
            yield frame.time or 0.0, hashlib.sha256(luma.data).digest()


def rendered(export: Path) -> list[bytes]:
    """Convert an export to a Kdenlive project, and return the checksums of what MLT shows."""
    read = otio.adapters.read_from_file(str(export))
    if not isinstance(read, otio.schema.Timeline):
        read = read.find_children(descended_from_type=otio.schema.Timeline)[0]
    for clip in read.find_clips():  # the adapter takes timecodes for positions in the file
        whole, own = clip.media_reference.available_range, clip.source_range
        start = whole.start_time.rescaled_to(own.start_time.rate)
        clip.source_range = otio.opentime.TimeRange(own.start_time - start, own.duration)
        clip.media_reference.available_range = otio.opentime.TimeRange(duration=whole.duration)
    with redirect_stdout(io.StringIO()):
        project = etree.fromstring(otio.adapters.write_to_string(read, "kdenlive").encode())
    for profile in project.iter("profile"):  # which is always HD, and would scale the frames
        profile.attrib.update({"width": str(WIDTH), "height": str(HEIGHT)})
    for producer in project.iter("producer"):  # or else MLT would convert untagged colours
        etree.SubElement(producer, "property", name="force_colorspace").text = "709"
    for background in project.findall(".//track[@producer='black_track']"):  # ten minutes long
        cast(etree._Element, background.getparent()).remove(background)
    etree.ElementTree(project).write(path := export.with_suffix(".mlt"), encoding="utf-8")
    consumer = [f"avformat:{export.with_suffix('.nut')}", "vcodec=rawvideo", "an=1"]
    command = ["melt", "-quiet", f"xml:{path}", "-consumer", *consumer, "pix_fmt=yuv420p"]
    subprocess.run(command, check=True, capture_output=True)
    return [checksum for _, checksum in frames_of(export.with_suffix(".nut"))]


def wanted_frames(timelines: Sequence[Timeline]) -> Iterator[tuple[list[bytes], int]]:
    """Yield each frame that the intervals cover, as its source's checksums and its number there.

    This goes by the seconds of the intervals and of the decoded frames, and not by the `Edit`.
    """
    for timeline in timelines:
        times, checksums = map(list, zip(*frames_of(timeline.video), strict=True))
        step = float(1 / timeline.timebase.rate)
        for start, end in spans.joined((each.start, each.end) for each in timeline.intervals):
            for tick in range(round(start / step), round(end / step)):
                yield checksums, bisect_right(times, (tick + 0.5) * step) - 1


def check(title: str, videos: Sequence[Path], folder: Path) -> Iterator[dict[str, object]]:
    """Export the moments of the largest group, and yield a row for each format."""
    archive = Archive.create(folder / "footage.pmla")
    archive.index(videos)
    timelines = list(archive.timelines(0, person=archive.people()[0].id))
    exports = {"OTIO": folder / "reel.otio", "Premiere XML": folder / "premiere.xml"}
    if failures := Outputs(reel=exports["OTIO"], premiere=exports["Premiere XML"]).write(timelines):
        raise SystemExit("\n".join(failures))
    wanted = list(wanted_frames(timelines))
    moments = sum(len(each.intervals) for each in timelines)
    for form, export in exports.items():
        shown = rendered(export)
        errors = [
            min((abs(n - at) for n, each in enumerate(source) if each == frame), default=np.inf)
            for frame, (source, at) in zip(shown, wanted, strict=False)
        ]
        yield {
            "Footage": title,
            "Export": form,
            "Moments": moments,
            "Frames wanted": len(wanted),
            "Rendered": len(shown),
            "Identical": errors.count(0),
            "Largest error (frames)": max(errors),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--write", action="store_true", help="put the table into the docs")
    given, rows = parser.parse_args(), list[dict[str, object]]()
    with TemporaryDirectory() as scratch:
        footage = {"Drama, at 30": sorted((given.data / "drama/clips").iterdir())[:_DRAMA_CLIPS]}
        for name, timing in COPIES.items():
            target = Path(scratch, "Prises de l'été", f"Café {name}.mov")
            footage[f"Sitcom, at {name}"] = [
                copy_of(given.data / "sitcom/scene.mp4", target, *timing)
            ]
        for title, videos in footage.items():
            with TemporaryDirectory() as folder:
                rows += check(title, videos, Path(folder))
    publish("mlt", rows, given.write)


if __name__ == "__main__":
    main()
