"""FCPXML 1.10, for Final Cut Pro and Resolve. Times are rational numbers of seconds."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache

from lxml import etree

from pml_face.media.timebase import NTSC, Timebase
from pml_face.report.editors.edit import TITLE, Edit
from pml_face.report.editors.source import Marker, Source
from pml_face.report.editors.xml_tree import Element, add, document_text
from pml_face.report.formats import UNKNOWN
from pml_face.timeline import Interval

#: The only values that `srcFrameRate` may have.
_RATE_NAMES = {Fraction(rate): str(rate) for rate in (24, 25, 30, 48, 50, 60)} | {
    rate * NTSC: f"{float(rate * NTSC):.2f}" for rate in (24, 30, 48, 60)
}


def fcpxml_text(edit: Edit) -> str:
    """Return an event that holds each source with its keywords and markers, and the sequence."""
    edit, root = edit.at_standard_rate(), etree.Element("fcpxml", version="1.10")
    resources, record = add(root, "resources"), edit.record
    event = add(add(root, "library"), "event", name="pml-face")

    @cache
    def format_id(rate: Fraction, width: int, height: int, aspect: Fraction) -> str:
        pixel = {"paspH": aspect.numerator, "paspV": aspect.denominator} if aspect != 1 else {}
        frame = dict(frameDuration=_time(1, rate), width=width, height=height, **pixel)
        add(resources, "format", id=(key := f"r{len(resources) + 1}"), **frame)
        return key

    own_format, clips = format_id(record.rate, *edit.size, Fraction(1)), {}
    for source, name in edit.clip_names().items():
        media = edit.media_of(source)
        frame = media.width, media.height, media.pixel_aspect
        frame = (*media.shown_size, Fraction(1)) if media.turns % 2 else frame
        form = format_id(source.rate, *frame)
        key = _add_asset(resources, edit, source, form)
        clips[source] = dict(ref=key, name=name, format=form, tcFormat=_mode(source.timebase))
        clip = add(event, "asset-clip", **clips[source], **_range(source, 0, source.frames))
        _mark(clip, source, source.markers, 0, source.frames)

    sequence = add(
        add(event, "project", name=TITLE),
        "sequence",
        format=own_format,
        duration=_time(edit.length, record.rate),
        tcStart="0s",
        tcFormat=_mode(record),
        audioLayout="stereo",
        audioRate="48k",
    )
    spine = add(sequence, "spine")
    for place in edit.placements:
        source, (first, after) = place.event.source, place.event.frames
        times = dict(offset=_time(place.start, record.rate), start=_at(source, place.first))
        length = _time(place.length, record.rate)
        clip = add(spine, "asset-clip", **clips[source], **times, duration=length)
        # Without this, Final Cut plays 24 frames a second at 25. It refuses one that has no rate.
        if source.rate != record.rate and source.rate in _RATE_NAMES:
            add(clip, "conform-rate", scaleEnabled=0, srcFrameRate=_RATE_NAMES[source.rate])
        _mark(clip, source, place.event.markers, first, after)
    return document_text(root)


def _add_asset(resources: Element, edit: Edit, source: Source, form: str) -> str:
    """Describe a source's file, and return its id."""
    media, key = edit.media_of(source), f"r{len(resources) + 1}"
    whole = _range(source, 0, source.frames)
    described: dict[str, object] = dict(hasVideo=1, format=form, videoSources=1)
    if media.audio:
        described |= dict(hasAudio=1, audioSources=len(media.audio), audioChannels=media.channels)
        described |= dict(audioRate=media.audio[0].sample_rate)
    asset = add(resources, "asset", id=key, name=source.path.stem, **whole, **described)
    add(asset, "media-rep", kind="original-media", src=source.path.as_uri())
    return key


def _mark(clip: Element, source: Source, markers: Sequence[Marker], first: int, after: int) -> None:
    """Add a keyword range for each interval and a marker for each line, within these frames."""
    for each in markers:
        start = min(max(each.first, first), after - 1)
        times = _range(source, start, max(start + 1, min(each.after, after)))
        if isinstance(each.of, Interval):
            # A guess joins its person's collection. A comma would make two keywords of a name.
            keyword = (each.of.person or UNKNOWN).replace(",", ";")
            add(clip, "keyword", **times, value=keyword, note=each.note or None)
        else:
            add(clip, "marker", **times, value=each.name)


def _range(source: Source, first: int, after: int) -> dict[str, str]:
    return dict(start=_at(source, first), duration=_time(after - first, source.rate))


def _at(source: Source, frame: int) -> str:
    return _time(source.timebase.first_frame + frame, source.rate)


def _time(frames: int, rate: Fraction) -> str:
    return f"{frames / rate}s"


def _mode(timebase: Timebase) -> str:
    return "DF" if timebase.is_drop_frame else "NDF"
