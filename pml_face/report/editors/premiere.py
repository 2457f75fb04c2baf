"""Final Cut Pro 7 XML (xmeml), as Premiere reads it. Times are frames from a file's first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count, zip_longest

from lxml import etree

from pml_face.media.media_info import MediaInfo
from pml_face.media.timebase import NTSC, Timebase
from pml_face.report.editors.edit import TITLE, Edit, Placement
from pml_face.report.editors.source import Marker, Source, assign_colours
from pml_face.report.editors.xml_tree import Element, add, document_text, fill

#: Premiere's marker colours as 0xAABBGGRR: blue, red, green, yellow, purple, cyan, orange, white.
_COLOURS = tuple(
    str(0xFF000000 + colour)
    for colour in (0xFC8D42, 0x362CD2, 0x378671, 0x2BA1D0, 0xB18BAF, 0xD6F419, 0x246FE9, 0xFFFFFF)
)


def premiere_text(edit: Edit) -> str:
    """Return a project with the sequence and its sound, and a bin of the sources with markers."""
    edit = edit if _can_state(edit.record.rate) else edit.at_standard_rate()
    root, project = etree.Element("xmeml", version="4"), _Project(edit)
    children = add(fill(add(root, "project"), name="pml-face"), "children")
    project.add_sequence(children)
    sources = add(fill(add(children, "bin"), name="Sources"), "children")
    for source in edit.sources:
        project.add_master_clip(sources, source)
    return document_text(root)


@dataclass(frozen=True)
class _Track:
    """A track, which holds video or one channel of sound. `number` counts those of its kind."""

    element: Element
    kind: str
    number: int
    clips: Iterator[int]


class _Project:
    """Writes an edit's clips, and keeps the ids by which they refer to one another."""

    def __init__(self, edit: Edit) -> None:
        self._edit, self._names = edit, edit.clip_names()
        self._numbers = {source: number for number, source in enumerate(edit.sources, start=1)}
        self._colours = assign_colours(edit.sources, _COLOURS)
        self._items, self._described = count(1), set[Source]()

    def add_sequence(self, parent: Element) -> None:
        edit, rate = self._edit, self._edit.record.rate
        sequence = add(parent, "sequence", id="sequence-1", explodedTracks="true")
        _add_rate(fill(sequence, name=TITLE, duration=edit.length), rate)
        _add_timecode(sequence, edit.record)
        sounds = {each.source: _sounds(edit.media_of(each.source), True) for each in edit.events}
        video, audio = _add_tracks(sequence, list(sounds.values()))
        video.element.addprevious(form := etree.Element("format"))
        _add_picture(form, MediaInfo(*edit.size), rate)
        for place in edit.placements:
            source = place.event.source
            items = self._add_items(video, audio, source, sounds[source], rate, place)
            self._add_motion(items[0], edit.media_of(source))
            self._add_markers(items[0], source, place.event.markers, rate)

    def add_master_clip(self, parent: Element, source: Source) -> None:
        key, rate = f"masterclip-{self._numbers[source]}", self._timebase(source).rate
        clip = add(parent, "clip", id=key, explodedTracks="true")
        fill(clip, masterclipid=key, ismasterclip=True, name=self._names[source])
        _add_rate(fill(clip, duration=source.frames_at(rate)), rate)
        sounds = _sounds(self._edit.media_of(source), False)
        self._add_items(*_add_tracks(clip, [sounds]), source, sounds, rate, None)
        self._add_markers(clip, source, source.markers, rate)

    def _add_items(
        self,
        video: _Track,
        audio: Sequence[Sequence[_Track]],
        source: Source,
        sounds: Sequence[range],
        rate: Fraction,
        place: Placement | None,
    ) -> list[Element]:
        """Put a source's picture and each of its channels on a track, and link them."""
        parts = [(video, 0, "")] + [
            (track, channel, "stereo" if len(channels) == 2 else "mono")
            for tracks, channels in zip(audio, sounds, strict=False)
            for track, channel in zip(tracks, channels, strict=False)
        ]
        items, links = [], []
        for track, channel, layout in parts:
            key = f"clipitem-{next(self._items)}"
            item = add(track.element, "clipitem", id=key, premiereChannelType=layout or None)
            fill(item, masterclipid=f"masterclip-{self._numbers[source]}", name=self._names[source])
            _add_rate(fill(item, enabled=True, duration=source.frames_at(rate)), rate)
            if place:  # Premiere counts even `in` and `out` at the sequence's rate
                fill(item, start=place.start, end=place.start + place.length)
                fill(item, in_=place.skip, out=place.skip + place.length)
            self._add_file(item, source)
            if channel:
                fill(add(item, "sourcetrack"), mediatype="audio", trackindex=channel)
            items.append(item)
            at = dict(trackindex=track.number, clipindex=next(track.clips))
            links.append(dict(linkclipref=key, mediatype=track.kind, **at))
        for item in items if sounds else []:
            for link in links:
                fill(add(item, "link"), **link)
        return items

    def _add_file(self, item: Element, source: Source) -> None:
        """Refer to a source's file, which is described where it is first named."""
        file = add(item, "file", id=f"file-{self._numbers[source]}")
        if source in self._described:
            return
        self._described.add(source)
        media, timebase = self._edit.media_of(source), self._timebase(source)
        address = source.path.as_uri().replace("file:///", "file://localhost/")
        _add_rate(fill(file, name=source.path.name, pathurl=address), timebase.rate)
        _add_timecode(fill(file, duration=source.frames_at(timebase.rate)), timebase)
        streams = add(file, "media")
        _add_picture(add(streams, "video"), media, timebase.rate)
        for each in media.audio:
            sound = add(streams, "audio")
            fill(add(sound, "samplecharacteristics"), depth=16, samplerate=each.sample_rate)
            fill(sound, channelcount=each.channels)

    def _add_motion(self, item: Element, media: MediaInfo) -> None:
        """Fit a clip into the frame and turn it upright, as Premiere does neither on import."""
        scale = min(a / b for a, b in zip(self._edit.size, media.shown_size, strict=True))
        if scale == 1 and not media.turns:
            return
        effect = fill(add(add(item, "filter"), "effect"), name="Basic Motion", effectid="basic")
        fill(effect, effectcategory="motion", effecttype="motion", mediatype="video")
        clockwise = (0, -90, 180, 90)[media.turns]
        for key, value in [("scale", round(100 * scale, 3)), ("rotation", clockwise)]:
            fill(add(effect, "parameter"), parameterid=key, name=key.title(), value=value)

    def _add_markers(
        self, clip: Element, source: Source, markers: Sequence[Marker], rate: Fraction
    ) -> None:
        scale = rate / source.rate
        for each in markers:
            first = math.ceil(each.first * scale)
            marker = fill(add(clip, "marker"), name=each.name, comment=each.note)
            fill(marker, in_=first, out=max(first + 1, math.floor(each.after * scale)))
            fill(marker, pproColor=self._colours.get(each.of.person, _COLOURS[-1]))

    def _timebase(self, source: Source) -> Timebase:
        """Return a source's own timebase, or the sequence's rate if the format lacks its own."""
        return source.timebase if _can_state(source.rate) else Timebase(self._edit.record.rate)


def _sounds(media: MediaInfo, only_played: bool) -> list[range]:
    """Return the channel numbers of each audio clip: a stereo stream's two, or else one."""
    found, first = [], 1
    for each in media.audio:
        step = 2 if each.channels == 2 else 1
        if each.is_played or not only_played:
            found += [range(at, at + step) for at in range(first, first + each.channels, step)]
        first += each.channels
    return found


def _add_tracks(
    parent: Element, sounds: Sequence[Sequence[range]]
) -> tuple[_Track, list[list[_Track]]]:
    """Add a video track, and as many audio tracks as the `_sounds` of any source need.

    The format has a track for each channel, and Premiere joins a pair by its attributes.
    """
    media, audio, numbers = add(parent, "media"), [], count(1)
    video = _Track(add(add(media, "video"), "track"), "video", 1, count(1))
    widths = [max(map(len, own)) for own in zip_longest(*sounds, fillvalue=range(0))]
    holder = add(media, "audio") if widths else media
    for width in widths:
        joined = dict(totalExplodedTrackCount=width, premiereTrackType="Stereo")
        own = (add(holder, "track", currentExplodedTrackIndex=at, **joined) for at in range(width))
        audio.append([_Track(each, "audio", next(numbers), count(1)) for each in own])
    return video, audio


def _add_picture(parent: Element, media: MediaInfo, rate: Fraction) -> None:
    picture = add(parent, "samplecharacteristics")
    _add_rate(picture, rate)
    fill(picture, width=media.width, height=media.height)
    if media.pixel_aspect == 1:  # the format names only a few others, so the file must tell
        fill(picture, pixelaspectratio="square")


def _add_timecode(parent: Element, timebase: Timebase) -> None:
    _add_rate(timecode := add(parent, "timecode"), timebase.rate)
    fill(timecode, string=timebase.timecode_of(0), frame=timebase.first_frame)
    fill(timecode, displayformat="DF" if timebase.is_drop_frame else "NDF")


def _add_rate(parent: Element, rate: Fraction) -> None:
    fill(add(parent, "rate"), timebase=round(rate), ntsc=rate.denominator != 1)


def _can_state(rate: Fraction) -> bool:
    return rate in (round(rate), round(rate) * NTSC)
