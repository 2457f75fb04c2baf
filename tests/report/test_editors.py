"""What editors and researchers import, read back by their own libraries."""

from fractions import Fraction

import av
import numpy as np
import pympi
import pytest

from pml_face.media.timebase import Timebase
from pml_face.report.outputs import Outputs
from pml_face.timeline import Interval, Timeline
from tests.support.videos import ANN, BOB, blank, encode, frames_of

otio = pytest.importorskip("opentimelineio", reason="it has no wheel for this Python")

NTSC = Fraction(30_000, 1001)
#: Frames: nobody, then ANN, then BOB, then nobody.
CUTS = [13, 57, 101]


@pytest.fixture(
    scope="module",
    params=[
        (Fraction(25), "01:00:00:00", 90_000),
        (NTSC, "01:00:00;00", 107_892),
        (NTSC, "01:00:00:00", 108_000),
    ],
    ids=["25", "29.97 drop-frame", "29.97"],
)
def tape(request, tmp_path_factory):
    rate, timecode, first = request.param
    path, stills = tmp_path_factory.mktemp("tape") / "tape.mov", frames_of(ANN, 0.1)
    empty = blank(0.1)
    frames = empty * CUTS[0] + stills * 44 + frames_of(BOB, 0.1) * 44 + empty * 20
    with av.open(str(path), "w") as container:
        container.metadata["timecode"] = timecode
        stream = container.add_stream("libx264", rate, width=160, height=160)
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode(None))
    return path, rate, first


@pytest.mark.parametrize("command", ["scan", "export"])
def test_every_export_has_the_very_frames(cli, tape, demo_model, demo, tmp_path, command):
    video, rate, first = tape
    arguments = [demo_model, video]
    if command == "export":
        arguments = [tmp_path / "a.pmla"]
        cli("index", *arguments, video, "--embedder", "hog")
        for track, name in [("t1", ANN), ("t2", BOB)]:
            cli("label", *arguments, name, track)
    flags = [part for form in ("edl", "elan", "cuts") for part in (f"--{form}", tmp_path)]
    flags += ["--markers", tmp_path, "--premiere", tmp_path / "a.xml"]
    flags += ["--fcpxml", tmp_path / "a.fcpxml"]
    assert cli(command, *arguments, "--otio", tmp_path / "a.otio", *flags).status == 0
    step = round(rate / 5)  # a face is first seen in a sampled frame, and last seen at its cut
    starts = [cut + -cut % step for cut in CUTS]
    wanted = [(ANN, starts[0], CUTS[1]), (BOB, starts[1], CUTS[2])]

    def frames(span):
        assert span.start_time.rate == pytest.approx(float(rate))
        return round(span.start_time.value) - first, round(span.end_time_exclusive().value) - first

    (clip,) = otio.adapters.read_from_file(str(tmp_path / "a.otio")).find_clips()
    assert frames(clip.source_range)[0] == 0
    assert [(marker.name, *frames(marker.marked_range)) for marker in clip.markers] == wanted

    edits = otio.adapters.read_from_file(str(tmp_path / "tape.edl"), rate=float(rate)).find_clips()
    assert [frames(edit.source_range) for edit in edits] == [each[1:] for each in wanted]

    sequence = otio.adapters.read_from_file(str(tmp_path / "a.xml"))
    assert [(e.markers[0].name, *frames(e.source_range)) for e in sequence.find_clips()] == wanted
    for name, start, end in wanted:
        keyword = (
            f'start="{(first + start) / rate}s" duration="{(end - start) / rate}s" value="{name}"'
        )
        assert keyword in (tmp_path / "a.fcpxml").read_text()
        assert f"|M:{name} |D:{end - start}\n" in (tmp_path / "tape.markers.edl").read_text()

    tiers = pympi.Eaf(str(tmp_path / "tape.eaf"))
    notes = [note for tier in (ANN, BOB) for note in tiers.get_annotation_data_for_tier(tier)]
    in_frames = [(name, *(round(ms * rate / 1000) for ms in span)) for *span, name in notes]
    assert in_frames == wanted

    for name, start, end in wanted:
        (cut,) = (tmp_path / name).iterdir()
        with av.open(str(cut)) as container:
            shown = np.array([f.to_ndarray(format="rgb24") for f in container.decode(video=0)])
        assert len(shown) == end - start
        assert np.abs(shown - frames_of(name, 0.1)[0].astype(int)).mean(axis=(1, 2, 3)).max() < 4


@pytest.mark.parametrize("rate", [NTSC, 2 * NTSC])
def test_drop_frame_labels_agree_with_opentimelineio(rate):
    timebase = Timebase(rate, "00:00:00;00")
    for frame in [*range(1790, 1810), *np.random.default_rng(0).integers(0, 2_000_000, 300)]:
        time = otio.opentime.RationalTime(int(frame), float(rate))
        label = otio.opentime.to_timecode(time, float(rate), drop_frame=True)
        assert timebase.timecode_of(frame) == label
        assert Timebase(rate, label).first_frame == frame


def awkward_timeline(folder):
    video = str(folder / "a b#.mp4")
    names = ['<b>&"Łukasz"', None, None]
    return Timeline(video, 9.0, tuple(Interval(video, name, 1.0, 2.0, 0.3) for name in names))


def test_names_stay_text_and_strangers_may_overlap(tmp_path):
    outputs = Outputs(otio=tmp_path / "a.otio", edl=tmp_path, elan=tmp_path)
    assert outputs.write([awkward_timeline(tmp_path)]) == []
    tiers = pympi.Eaf(str(tmp_path / "a b#.eaf")).get_tier_names()
    assert set(tiers) == {'<b>&"Łukasz"', "unknown", "unknown (2)"}
    (clip,) = otio.adapters.read_from_file(str(tmp_path / "a.otio")).find_clips()
    assert clip.markers[0].name == '<b>&"Łukasz"'
    assert len(otio.adapters.read_from_file(str(tmp_path / "a b#.edl"), rate=25).find_clips()) == 3


def test_a_long_edit_list_goes_on_in_another_file_which_goes_when_it_is_not_needed(tmp_path):
    intervals = tuple(Interval("a.mp4", "Ada", at, at + 1, 0.3) for at in range(0, 2400, 2))
    assert Outputs(edl=tmp_path).write([Timeline("a.mp4", 2400, intervals)]) == []
    lists = [otio.adapters.read_from_file(str(p), rate=25) for p in sorted(tmp_path.glob("*.edl"))]
    assert [len(each.find_clips()) for each in lists] == [999, 201]
    assert lists[1].find_clips()[0].source_range.start_time.to_seconds() == 1998
    assert Outputs(edl=tmp_path).write([Timeline("a.mp4", 2400, intervals[:5])]) == []
    assert [each.name for each in tmp_path.glob("*.edl")] == ["a.edl"]


def test_elan_gets_plain_paths(tmp_path):
    Outputs(elan=tmp_path).write([awkward_timeline(tmp_path / "é 100%")])
    (media,) = pympi.Eaf(str(tmp_path / "a b#.eaf")).media_descriptors
    assert media["MEDIA_URL"].endswith("/é 100%/a b#.mp4")
    assert media["RELATIVE_MEDIA_URL"] == "./é 100%/a b#.mp4"


@pytest.mark.parametrize("command", ["scan", "export"])
def test_sound_goes_along_and_cues_keep_to_the_players_clock(cli, demo_model, tmp_path, command):
    (videos := tmp_path / "videos").mkdir()
    encode(
        videos / "a.mkv",
        frames_of(ANN, 2),
        times=[2 + n / 10 for n in range(20)],
        sound="flac",
        lead=2,
    )
    encode(videos / "b.mp4", frames_of(BOB, 1))
    source = [demo_model, videos]
    if command == "export":
        cli("index", *(source := [tmp_path / "a.pmla"]), videos, "--embedder", "hog")
    flags = [part for form in ("edl", "elan", "subtitles") for part in (f"--{form}", tmp_path)]
    assert cli(command, *source, "--otio", tmp_path / "a.otio", *flags).status == 0
    pictures, sound = otio.adapters.read_from_file(str(tmp_path / "a.otio")).tracks
    assert (sound.kind, [each.schema_name() for each in sound]) == ("Audio", ["Clip", "Gap"])
    assert sound.duration() == pictures.duration()
    assert [(tmp_path / f"{n}.edl").read_text().split("\n")[3].split()[2] for n in "ab"] == [
        "B",
        "V",
    ]
    assert "00:00:02.000 --> 00:00:04.0" in (tmp_path / "a.vtt").read_text()
    assert min(pympi.Eaf(str(tmp_path / "a.eaf")).timeslots.values()) == 2000


def test_our_own_exports_are_replaced_and_a_users_work_is_not(tmp_path):
    outputs = Outputs(otio=tmp_path / "a.otio", edl=tmp_path, elan=tmp_path)
    timelines = [awkward_timeline(tmp_path)]
    assert outputs.write(timelines) == outputs.write(timelines) == []
    annotated = pympi.Eaf(str(tmp_path / "a b#.eaf"))
    annotated.add_tier("gestures")
    annotated.to_file(str(tmp_path / "a b#.eaf"))
    (tmp_path / "a b#.edl").write_text("TITLE: Final cut\n")
    otio.adapters.write_to_file(otio.schema.Timeline("Final cut"), str(tmp_path / "a.otio"))
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    assert len(outputs.write(timelines)) == 3
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before
    assert outputs.write(timelines, force=True) == []
