"""Sequences and markers for editing programs, read back by OpenTimelineIO and Apple's DTD."""

import os
import re
from dataclasses import replace
from fractions import Fraction
from urllib.parse import unquote, urlsplit

import av
import numpy as np
import pytest
from lxml import etree

from pml_face import Clip
from pml_face.media.timebase import NTSC, Timebase
from pml_face.report.editors.edit import Edit
from pml_face.report.editors.source import Source
from pml_face.report.outputs import Outputs
from pml_face.timeline import Interval, Line, Timeline

otio = pytest.importorskip("opentimelineio", reason="it has no wheel for this Python")

FRAMES = 120
#: Name, first frame and the frame after the last. The first two overlap, and the third ends it.
STRETCHES = [("Ada", 7, 47), ("Grace", 30, 59), ("Ada", 101, FRAMES)]
MOMENTS = [(7, 59), (101, FRAMES)]
#: Rate, start timecode, and that as a number of frames.
TAPES = {
    "23.976": (24 * NTSC, "01:00:00:00", 86_400),
    "25": (Fraction(25), "10:00:00:00", 900_000),
    "29.97 drop-frame": (30 * NTSC, "01:00:58;00", 109_632),
    "variable": (Fraction(30), "02:00:00:00", 216_000),
    "midnight": (Fraction(25), "23:59:59:00", 2_159_975),
}


def film(path, rate=25, timecode=None, size=(64, 48), sounds=(), turn=0, is_uneven=False):
    """A video of `FRAMES` frames. Each of `sounds` is a layout and a language."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        container.metadata.update({"timecode": timecode} if timecode else {})
        video = container.add_stream("libx264", rate, width=size[0], height=size[1])
        video.codec_context.time_base = tick = 1 / Fraction(rate) / 10
        video.set_display_rotation(turn)
        audio = [container.add_stream("pcm_s16le", 48_000, layout=each) for each, _ in sounds]
        for stream, (_, language) in zip(audio, sounds, strict=True):
            stream.metadata["language"] = language
        for number in range(FRAMES):
            if is_uneven and number in range(64, 96, 2):
                continue
            frame = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), number, "u1"), "rgb24")
            frame.pts, frame.time_base = 10 * number + is_uneven * (number % 3), tick
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        for stream in audio:
            silence = np.zeros((1, 4800 * stream.channels), "i2")
            frame = av.AudioFrame.from_ndarray(silence, "s16", stream.layout.name)
            frame.sample_rate, frame.pts = 48_000, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def timeline_of(path, stretches=STRETCHES, timebase=None, lines=()):
    """With times to the millisecond, as a scan gives them."""
    timebase = timebase or Timebase.of(Clip(path), 5)

    def seconds(*frames):
        return [round(float(frame / timebase.rate), 3) for frame in frames]

    found = tuple(Interval(str(path), name, *seconds(*span), 0.3) for name, *span in stretches)
    said = tuple(
        Line(str(path), *seconds(*span), name, True, text, None, None, "v1")
        for name, text, *span in lines
    )
    return Timeline(str(path), *seconds(FRAMES), found, timebase=timebase, lines=said)


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tapes") / "Prises de l'été"
    return {
        name: film(
            folder / f"Café {name}.mov",
            rate,
            timecode,
            sounds=[("stereo", "eng")],
            is_uneven=name == "variable",
        )
        for name, (rate, timecode, _) in TAPES.items()
    }


@pytest.fixture
def export(tmp_path, request):
    """Writes every format into `tmp_path`, and gives the FCPXML once it has proved valid.

    The DTD is Apple's, and comes with the test data.
    """
    data = "PML_FACE_TEST_DATA" in os.environ and request.getfixturevalue("data")

    def write(*timelines):
        files = {"fcpxml": tmp_path / "a.fcpxml", "premiere": tmp_path / "a.xml"}
        folders = {"markers": tmp_path / "markers", "edl": tmp_path / "edl"}
        assert Outputs(**files, **folders, otio=tmp_path / "a.otio").write(timelines) == []
        for name in ("reel.otio", "reel.edl") if any(t.intervals for t in timelines) else ():
            assert Outputs(reel=tmp_path / name).write(timelines) == []
        document = etree.parse(files["fcpxml"])
        if data:
            etree.DTD(data / "fcpxml/fcpxml-1.10.dtd").assertValid(document)
        return document

    return write


def read(path, rate=None):
    return otio.adapters.read_from_file(str(path), **({"rate": float(rate)} if rate else {}))


def clips_in(path, rate=None):
    timeline = read(path, rate)  # which must outlive its track
    return list(timeline.video_tracks()[0].find_clips())


def frames(span, rate, first=0):
    ends = span.start_time, span.end_time_exclusive()
    return tuple(round(each.value_rescaled_to(float(rate)) - first, 4) for each in ends)


def time_of(element, key):
    return Fraction(element.get(key).removesuffix("s"))


def frames_in(element, rate, first=0):
    start = time_of(element, "start") * rate - first
    return start, start + time_of(element, "duration") * rate


def markers_in(path):
    """Each marker's timecode, colour, name and length."""
    pattern = r"(\S+)\n[^|\n]*\|C:ResolveColor(\w+) \|M:([^|\n]*) \|D:(\d+)\n"
    text = path.read_text("utf-8")
    starts = re.findall(r"(?m)^\d{3}  001 +V +C +(\S+)", text)
    found = zip(starts, re.findall(pattern, text), strict=True)
    return [(start, colour, name, int(length)) for start, (_, colour, name, length) in found]


@pytest.mark.parametrize("tape", TAPES)
def test_every_format_reads_back_to_the_same_frames(tapes, tape, export, tmp_path):
    path, (rate, _, first) = tapes[tape], TAPES[tape]
    document = export(timeline_of(path))
    for name, given in [("a.xml", None), ("reel.otio", None), ("reel.edl", rate)]:
        timeline = read(tmp_path / name, given)
        for track in timeline.tracks:
            assert [frames(clip.source_range, rate, first) for clip in track] == MOMENTS, name
        assert timeline.audio_tracks()
        address = timeline.tracks[0][0].media_reference.target_url
        assert (unquote(urlsplit(address).path) if name == "a.xml" else address) == str(path)

    for name, offset in [("a.xml", 0), ("reel.otio", first), ("a.otio", first)]:
        found = [marker for clip in clips_in(tmp_path / name) for marker in clip.markers]
        assert [(m.name, *frames(m.marked_range, rate, offset)) for m in found] == STRETCHES
    assert [marker.comment for marker in found] == [name for name, *_ in STRETCHES]

    events = clips_in(tmp_path / f"edl/{path.stem}.edl", rate)
    assert [frames(e.source_range, rate, first) for e in events] == [s[1:] for s in STRETCHES]
    marked = tmp_path / f"markers/{path.stem}.markers.edl"
    starts = [frames(e.source_range, rate, first)[0] for e in read(marked, rate).find_clips()]
    found = zip(markers_in(marked), starts, strict=True)
    assert [(name, at, at + length) for (*_, name, length), at in found] == STRETCHES

    assert [frames_in(e, rate, first) for e in document.iterfind(".//spine/*")] == MOMENTS
    for clips in ("event", "spine"):
        keywords = document.iterfind(f".//{clips}/asset-clip/keyword")
        assert [(k.get("value"), *frames_in(k, rate, first)) for k in keywords] == STRETCHES
    assert frames_in(document.find(".//asset"), rate, first) == (0, FRAMES)
    assert document.find(".//media-rep").get("src") == path.as_uri()
    modes = {e.get("tcFormat") for e in document.iterfind(".//*[@tcFormat]")}
    assert modes == {"DF" if "drop" in tape else "NDF"}


def test_mixed_rates_keep_each_sources_own_timecodes(tapes, export, tmp_path):
    names = ["23.976", "25", "29.97 drop-frame"]
    timelines = [timeline_of(tapes[name], [("Ada", 13, 71)]) for name in names[:2]]
    document = export(*timelines, timeline_of(tapes[names[2]], [("Ada", 13, 111)]))
    events = re.findall(r"(?m)^\d{3} .* C +(.*)", (tmp_path / "reel.edl").read_text("utf-8"))
    assert events == [
        "01:00:00:13 01:00:02:23 00:00:00;00 00:00:02;12",
        "10:00:00:13 10:00:02:21 00:00:02;12 00:00:04;21",
        "01:00:58;13 01:01:01;23 00:00:04;21 00:00:07;29",
    ]
    assert read(tmp_path / "reel.edl", 30 * NTSC).duration().value == 239
    finals, premieres = document.findall(".//spine/*"), clips_in(tmp_path / "a.xml")
    for name, final, premiere in zip(names, finals, premieres, strict=True):
        rate, _, first = TAPES[name]
        assert frames_in(final, rate, first)[0] == 13
        assert int(frames(premiere.source_range, rate, first)[0]) == 13
    assert [time_of(each, "offset") * 30 * NTSC for each in finals] == [0, 72, 141]
    assert [dict(each.attrib) for each in document.iterfind(".//conform-rate")] == [
        {"scaleEnabled": "0", "srcFrameRate": rate} for rate in ("23.98", "25")
    ]


def test_an_event_shows_only_its_own_frames_at_any_rate():
    random = np.random.default_rng(0)
    rates = [24 * NTSC, 30 * NTSC, 60 * NTSC, *map(Fraction, (10, 12.5, 24, 25, 120))]
    for _ in range(300):
        own, record = (rates[at] for at in random.integers(len(rates), size=2))
        first = int(random.integers(FRAMES - 25))
        after = int(random.choice([FRAMES, random.integers(first + 25, FRAMES)]))
        source = Source(timeline_of("a.mov", [("Ada", first, after)], Timebase(own)))
        (place,) = replace(Edit.of_moments([source]), record=Timebase(record)).placements
        step = own / record
        assert first <= place.skip * step < first + step
        assert after - 3 * step < (place.skip + place.length - 1) * step < after
        assert (place.skip + place.length) * step <= FRAMES


def test_a_stretch_has_at_least_a_frame_and_ends_with_its_source(export, tmp_path):
    brief = [("Ada", 10, 10.2), ("Ada", FRAMES - 0.2, FRAMES + 3), ("Bo", FRAMES - 0.2, FRAMES)]
    document = export(timeline_of(film(tmp_path / "a.mov"), brief))
    assert [frames_in(e, 25) for e in document.iterfind(".//spine/*")] == [(10, 11), (119, 120)]
    starts = [start for start, *_ in markers_in(tmp_path / "markers/a.markers.edl")]
    assert starts == ["00:00:00:10", "00:00:04:18", "00:00:04:19"]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ('"Ann" & <Bob\'s> ]]>', '"Ann" & <Bob\'s> ]]>'),
        ("A |C:ResolveColorRed |D:9", "A |C:ResolveColorRed |D:9"),
        ("Ann\r\n002  AX V C\u2028b\x85c\x00\x1bd", "Ann 002  AX V C b c d"),
        ("Lovelace, Ada", "Lovelace, Ada"),
        ("7 Łukasz 王", "7 Łukasz 王"),
    ],
)
def test_names_and_words_stay_text(name, line, export, tmp_path):
    path = film(tmp_path / "a.mov")
    document = export(timeline_of(path, [(name, 5, 50)], lines=[(name, name, 10, 20)]))
    assert {e.get("value") for e in document.iterfind(".//keyword")} == {line.replace(",", ";")}
    assert {e.get("value") for e in document.iterfind(".//marker")} == {f"{line}: {line}"}
    markers = clips_in(tmp_path / "a.xml")[0].markers
    assert [each.name for each in markers] == [line, f"{line}: {line}"]
    assert clips_in(tmp_path / "a.otio")[0].markers[0].comment == name
    for edl in ("edl/a.edl", "reel.edl"):
        (clip,) = read(tmp_path / edl, 25).find_clips()
        assert list(clip.metadata["cmx_3600"]["comments"]) == [f"COMMENT: {line}"]
    marked = tmp_path / "markers/a.markers.edl"
    assert markers_in(marked) == [("00:00:00:05", "Blue", line.replace("|", "¦"), 45)]
    assert len(read(marked, 25).find_clips()) == 1


def test_a_file_name_may_hold_anything(export, tmp_path):
    path = film(tmp_path / "a.mov").rename(tmp_path / 'a\n&"%41#\udcff.mov')
    address = export(timeline_of(path)).find(".//media-rep").get("src")
    assert address == path.as_uri() == clips_in(tmp_path / "a.otio")[0].media_reference.target_url
    assert len(read(tmp_path / "reel.edl", 25).find_clips()) == 2


def test_a_guess_joins_its_persons_keyword_and_says_that_it_is_one(export, tmp_path):
    timeline = timeline_of(film(tmp_path / "a.mov"), [*STRETCHES[::2], (None, 110, 115)])
    changes = [{"confirmed": True}, {"confirmed": False, "confidence": 0.975}]
    changes.append({"confirmed": False, "group": 3})
    found = tuple(replace(e, **c) for e, c in zip(timeline.intervals, changes, strict=True))
    keywords = export(replace(timeline, intervals=found)).iterfind(".//event/asset-clip/keyword")
    assert [(each.get("value"), each.get("note")) for each in keywords] == [
        ("Ada", "confirmed"),
        ("Ada", "guess (0.97)"),
        ("unknown", "group g3"),
    ]
    marked = [each[1:3] for each in markers_in(tmp_path / "markers/a.markers.edl")]
    assert marked == [("Blue", "Ada"), ("Blue", "Ada?"), ("Cream", "unknown")]


def test_the_source_has_every_line_and_the_sequence_those_of_its_moments(export, tmp_path):
    lines = [("Ada", "One", 0, 20), (None, "Two", 70, 80), ("Ada", "Three", 50, 110)]
    document = export(timeline_of(film(tmp_path / "a.mov"), lines=lines))
    assert [
        [(each.get("value"), *frames_in(each, 25)) for each in clip.iterfind("marker")]
        for clip in document.iterfind(".//asset-clip")
    ] == [
        [("Ada: One", 0, 20), ("Two", 70, 80), ("Ada: Three", 50, 110)],
        [("Ada: One", 7, 20), ("Ada: Three", 50, 59)],
        [("Ada: Three", 101, 110)],
    ]
    names = etree.parse(tmp_path / "a.xml").xpath("//bin//clip/marker/name/text()")
    assert names == ["Ada", "Grace", "Ada", "Ada: One", "Two", "Ada: Three"]


def test_sizes_rotation_and_sound_are_those_of_each_file(export, tmp_path):
    sounds = [("mono", "eng"), ("stereo", "fra"), ("stereo", "eng")]
    files = [
        film(tmp_path / "1/a.mov", size=(128, 72), sounds=[("stereo", "eng")]),
        film(tmp_path / "2/a.mov", size=(128, 72)),
        film(tmp_path / "phone.mov", size=(256, 144), sounds=sounds, turn=-90),
    ]
    document = export(*map(timeline_of, files))
    sizes = {e.get("id"): (e.get("width"), e.get("height")) for e in document.iterfind(".//format")}
    assert sizes[document.find(".//sequence").get("format")] == ("128", "72")
    assert [
        (*sizes[e.get("format")], e.get("audioSources"), e.get("audioChannels"))
        for e in document.iterfind(".//asset")
    ] == [("128", "72", "1", "2"), ("128", "72", None, None), ("144", "256", "3", "5")]
    assert document.xpath("//event/asset-clip/@name") == ["1-a.mov", "2-a.mov", "phone"]

    project = etree.parse(tmp_path / "a.xml")
    tracks = project.xpath("//sequence/media/audio/track")
    channels = [track.xpath("clipitem/sourcetrack/trackindex/text()") for track in tracks]
    assert channels == [["1", "1", "1", "1"], ["2", "2"], ["4", "4"], ["5", "5"]]  # not the dub
    for link in project.iterfind(".//sequence//link"):
        kind, track, at = map(link.findtext, ("mediatype", "trackindex", "clipindex"))
        linked = project.find(f".//sequence/media/{kind}/track[{track}]/clipitem[{at}]")
        assert linked.get("id") == link.findtext("linkclipref")
        assert linked.findtext("start") == link.getparent().findtext("start")
    motions = [
        e.xpath("filter//value/text()") for e in project.xpath("//sequence//video//clipitem")
    ]
    assert motions == 4 * [[]] + 2 * [["28.125", "90"]]
    addresses = [clip.media_reference.target_url for clip in clips_in(tmp_path / "a.xml")]
    assert addresses[::2] == [f"file://localhost{each}" for each in files]


def test_a_source_that_has_moved_stays_offline_and_photos_are_left_out(export, tmp_path, caplog):
    gone = timeline_of(tmp_path / "gone.mov", timebase=Timebase(has_sound=True))
    photo = Timeline("a.jpg", 0.0, (Interval("a.jpg", "Ada", 0, 0, 0.3),))
    document = export(gone, photo, timeline_of(film(tmp_path / "a.mov")))
    assert document.xpath("//asset/@name") == ["gone", "a"]
    assert document.xpath("//format/@width | //asset/@audioChannels") == ["64", "2"]
    assert len(re.findall("offline: .*gone.mov", caplog.text)) == 1


@pytest.mark.parametrize(
    ("rate", "final", "premiere"), [(15, 30, 15), (12.5, 25, 25), (120, 60, 120)]
)
def test_a_sequence_has_a_rate_that_its_program_takes(rate, final, premiere, export, tmp_path):
    document = export(timeline_of("a.mov", [("Ada", 10, 50)], Timebase(Fraction(rate))))
    assert time_of(document.find(".//format"), "frameDuration") == Fraction(1, final)
    assert frames_in(document.find(".//spine/*"), Fraction(rate)) == (10, 50)
    span = clips_in(tmp_path / "a.xml")[0].source_range
    assert (span.start_time.rate, frames(span, rate)) == (premiere, (10, 50))


def test_nobody_found_is_an_empty_sequence(export, tmp_path):
    for timelines in ([], [timeline_of(film(tmp_path / "a.mov"), [])]):
        assert not export(*timelines).findall(".//spine/*")
        assert not read(tmp_path / "a.xml").find_clips()


def test_a_person_keeps_one_colour_and_shares_none_in_a_video(export, tmp_path):
    casts = [["Host", *(f"Guest {video} {n}" for n in range(14))] for video in range(4)]
    export(
        *(
            timeline_of(f"{video}.mov", [(name, 0, 50) for name in cast], Timebase())
            for video, cast in enumerate(casts)
        )
    )
    hosts = set()
    for video in range(4):
        starts, colours, names, lengths = zip(
            *markers_in(tmp_path / f"markers/{video}.markers.edl"), strict=True
        )
        assert len(set(colours)) == len(set(starts)) == 15  # a frame holds only one marker
        assert lengths == tuple(range(50, 35, -1))
        hosts.add(colours[names.index("Host")])
    assert len(hosts) == 1


def test_lists_of_markers_that_are_not_needed_go_and_a_users_work_stays(tmp_path):
    intervals = tuple(Interval("a.mp4", "Ada", at, at + 1, 0.3) for at in range(0, 2400, 2))
    files = {"fcpxml": tmp_path / "a.fcpxml", "premiere": tmp_path / "a.xml"}
    outputs = Outputs(**files, markers=tmp_path, edl=tmp_path)
    assert outputs.write([Timeline("a.mp4", 2400, intervals)]) == []
    assert len(markers_in(tmp_path / "a.markers.part2.edl")) == 201
    fewer = [Timeline("a.mp4", 2400, intervals[:5], is_excerpt=True)]
    assert outputs.write(fewer) == []
    assert sorted(each.name for each in tmp_path.glob("*.edl")) == ["a.edl", "a.markers.edl"]
    for path in (edited := [*files.values(), tmp_path / "a.markers.edl"]):
        path.write_text("mine")
    assert len(outputs.write(fewer)) == 3
    assert {each.read_text() for each in edited} == {"mine"}


@pytest.mark.parametrize("rate", [15, 50, 120])
def test_a_final_cut_clip_at_another_rate_lies_within_its_asset(rate, export):
    other = timeline_of("b.mov", [("Ada", FRAMES - 1, FRAMES)], Timebase(Fraction(rate)))
    document = export(timeline_of("a.mov", timebase=Timebase()), other)
    clip = document.findall(".//spine/*")[-1]
    first, after = frames_in(clip, rate)
    assert first.denominator == (time_of(clip, "duration") * 25).denominator == 1
    assert FRAMES - 1 < after <= FRAMES
    assert [each.get("srcFrameRate") for each in clip.iter("conform-rate")] == ["50"] * (rate == 50)


def test_an_address_has_no_step_up(export, tmp_path):
    path = film(tmp_path / "card/a.mov")
    (tmp_path / "card/below").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "card/below")
    document = export(timeline_of(tmp_path / "link/../a.mov"))
    assert document.find(".//media-rep").get("src") == path.as_uri()


def test_a_source_that_another_video_has_replaced_is_named(export, tmp_path, caplog, monkeypatch):
    path = film(tmp_path / "a.mov", timecode="01:00:00:00")
    indexed = replace(timeline_of(path), digests=(Clip(path).digest(),))
    with monkeypatch.context() as patch:
        patch.delattr(Clip, "digest")  # which could take hours for a large archive
        export(indexed)
    assert "a.mov" not in caplog.text
    for rate, timecode in [(25, "02:00:00:00"), (30, "01:00:00:00")]:
        caplog.clear()
        film(path, rate, timecode)
        export(indexed)
        assert len(re.findall("no longer.*a.mov", caplog.text)) == 1


def test_a_reel_may_be_the_very_list_that_edl_asks_for(tmp_path):
    timelines = [timeline_of("a.mov", timebase=Timebase())]
    for _ in range(2):
        assert Outputs(reel=tmp_path / "ada.edl", edl=tmp_path).write(timelines) == []
    assert len(clips_in(tmp_path / "ada.edl", 25)) == len(MOMENTS)


def test_a_name_that_the_program_would_not_import_gets_a_warning(caplog):
    Outputs(fcpxml="a.FCPXML", premiere="a.xml")
    assert not caplog.messages
    Outputs(fcpxml="people", premiere="cut.prproj")
    assert [each.split()[-1] for each in caplog.messages] == [".fcpxml", ".xml"]
