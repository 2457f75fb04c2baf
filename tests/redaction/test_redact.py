"""Whole copies."""

import os
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import PIL.Image
import pytest

from pml_face import Archive, Clip, Recognizer
from pml_face.errors import DataError, UsageError
from pml_face.extraction import cache
from pml_face.media.spherical import spherical_tags
from pml_face.redaction import Added, redact, search
from pml_face.redaction.face_search import every_frame
from tests.support.archives import all_tracks
from tests.support.commands import start, with_room
from tests.support.photos import LEFT, RIGHT, box_of, photo, xmp
from tests.support.videos import ANN, BOB, STRANGER, blank, encode, frames_of, remux

EYES = np.array([0.03, 0.1, -0.03, -0.2])


@pytest.fixture(autouse=True)
def networks_at_hand(models, monkeypatch):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))


@pytest.fixture(scope="module")
def people(tmp_path_factory, sface):
    folder = tmp_path_factory.mktemp("people")
    photos = {p: [photo(folder / f"{p}{n}.jpg", p, shot=n) for n in (0, 1, 2)] for p in (ANN, BOB)}
    Recognizer.train(photos, **sface).save(folder / "people.pml")
    return folder / "people.pml"


def side_by_side(path, left, right, **options):
    return encode(path, list(map(np.hstack, zip(left, right, strict=True))), **options)


@pytest.fixture
def pair(tmp_path):
    return side_by_side(tmp_path / "pair.mp4", frames_of(ANN), frames_of(BOB), sound="aac")


def bare(path, box):
    """For each frame, whether the eyes and the nose in that box have any detail."""

    def has_detail(image):
        left, top, right, bottom = ((box + EYES) * np.tile(image.shape[1::-1], 2)).astype(int)
        return bool(image[top:bottom, left:right].std() > 4)

    return [has_detail(frame.image) for frame in every_frame(Clip(path))]


def times_in(path):
    return [round(frame.time, 3) for frame in every_frame(Clip(path))]


@pytest.mark.parametrize(
    ("flags", "visible"),
    [([], []), (["--keep", ANN], [ANN]), (["--hide", BOB], [ANN]), (["--hide", ANN], [BOB])],
)
def test_only_those_who_may_be_seen_are(pair, people, cli, flags, visible):
    out, known = pair.with_name("out.mp4"), ["--people", people] * bool(flags)
    (done,) = cli("redact", pair, "--out", out, *known, *flags, "--json").json
    assert [each["person"] for each in done["visible"]] == visible
    assert set(bare(out, LEFT)) == {ANN in visible}
    assert set(bare(out, RIGHT)) == {BOB in visible}


def test_a_stranger_is_covered_from_the_very_frame_of_a_cut(tmp_path, people):
    left = frames_of(ANN, 1.1) + frames_of(STRANGER, 0.2) + frames_of(ANN, 1.2)
    source = side_by_side(tmp_path / "a.mp4", left, blank(2.5))
    redact(source, tmp_path / "out.mp4", people=Recognizer.load(people), keep=ANN)
    seen = bare(tmp_path / "out.mp4", LEFT)
    assert not any(seen[11:13])
    assert sum(seen) >= 15


def test_a_kept_face_is_covered_once_it_has_dissolved_into_another(tmp_path, people):
    ann, other = frames_of(ANN, 4), frames_of(STRANGER, 4)
    shares = np.interp(range(40), [15, 25], [0, 1])
    left = [
        ((1 - s) * a + s * b).astype(np.uint8) for a, b, s in zip(ann, other, shares, strict=True)
    ]
    source = side_by_side(tmp_path / "a.mp4", left, blank(4))
    redact(source, tmp_path / "out.mp4", people=Recognizer.load(people), keep=ANN)
    seen = bare(tmp_path / "out.mp4", LEFT)
    assert (all(seen[:10]), any(seen[18:])) == (True, False)


def test_a_stranger_who_takes_over_half_of_a_track_is_covered(data, tmp_path, sface):
    clips = {each.name: sorted(each.iterdir()) for each in (data / "grid/people").iterdir()}
    kept, other = (
        [cv2.resize(frame.image, (240, 192)) for frame in every_frame(Clip(each))]
        for each in (clips["s29"][-1], data / "grid/strangers/x07.mp4")
    )
    shares = np.interp(range(100), [45, 55], [0, 1])
    pairs = zip(kept + kept[::-1], other + other[::-1], shares, strict=False)
    frames = [cv2.addWeighted(a, 1 - share, b, share, 0) for a, b, share in pairs]
    source = encode(tmp_path / "a.mp4", frames, times=[n / 25 for n in range(100)])
    known = Recognizer.train({name: own[:3] for name, own in clips.items()}, **sface)
    (done,) = redact(source, tmp_path / "out.mp4", people=known, keep="s29")
    assert [(each.start, 1 < each.end <= 1.9) for each in done.visible] == [(0, True)]


def test_uncover_drops_a_cover(pair, cli):
    (table := pair.with_name("false.csv")).write_text("left,top,right,bottom\n0,0,0.5,1\n")
    out = pair.with_name("out.mp4")
    assert cli("redact", pair, "--out", out, "--uncover", table, "--shape", "box").status == 0
    assert (set(bare(out, LEFT)), set(bare(out, RIGHT))) == ({True}, {False})


def test_the_rows_of_another_file_of_the_same_name_cover_but_never_uncover(pair):
    (other := pair.parent / "day2" / pair.name).parent.mkdir()
    other.write_bytes(b"another video")
    table, out = pair.with_name("boxes.csv"), pair.with_name("out.mp4")
    table.write_text(f"video,left,top,right,bottom\nday2/{pair.name},0,0,0.5,1\n")
    with pytest.raises(DataError, match="no box for any"):
        redact(pair, out, uncover=table)
    assert redact(pair, out, add=table)[0].error is None


def test_a_denial_in_the_archive_hides(pair, sface, tmp_path):
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(pair)
    archive.enroll("Ann", photo(tmp_path / "ann.jpg", ANN))
    (shown,) = redact(pair, tmp_path / "1.mp4", people=archive.recognizer(), keep="Ann")
    left = min(all_tracks(archive), key=lambda track: box_of(archive, track)[0])
    archive.label("Ann", left.track, is_them=False)
    (denied,) = redact(
        remux(pair, tmp_path / "retagged.mkv"),
        tmp_path / "2.mp4",
        people=archive.recognizer(),
        keep="Ann",
    )
    assert (len(shown.visible), denied.visible) == (1, ())
    assert not any(bare(tmp_path / "2.mp4", LEFT))


def test_the_check_covers_what_the_search_missed(pair, monkeypatch, cli, open_page):
    def half_blind(*arguments, whole=search.search):
        for frame, faces in whole(*arguments):
            yield frame, [each for each in faces if each.box[0] < 160]

    monkeypatch.setattr(search, "search", half_blind)
    out, report = pair.with_name("out.mp4"), pair.with_name("report.html")
    (done,) = cli("redact", pair, "--out", out, "--report", report, "--json").json
    assert not any(bare(out, RIGHT))
    assert (done["checks"], "first search missed" in done["doubts"][0]["reason"]) == (2, True)
    page = open_page(report)
    assert page.locator(".doubt img").first.evaluate("image => image.naturalWidth") > 0


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_the_copy_keeps_timing_size_and_sound_and_nothing_else(tmp_path, suffix):
    times = [1 + n / 10 + 0.03 * (n % 3) for n in range(10)]
    plain = encode(tmp_path / "plain.mkv", frames_of(ANN, 1), times=times, sound="aac", lead=1)
    with av.open(str(plain)) as old, av.open(str(source := tmp_path / "a.mkv"), "w") as new:
        new.metadata["location"] = "+48.8577+002.2950/"
        copies = [
            (s, new.add_stream_from_template(s)) for s in [*old.streams, old.streams.video[0]]
        ]
        for _, stream in copies:
            stream.metadata["title"] = "Secret"
        for packet in (each for each in old.demux() if each.size):
            packet.stream = next(new for old, new in copies if old is packet.stream)
            new.mux(packet)
    (done,) = redact(source, out := tmp_path / f"out{suffix}")
    assert (done.error, times_in(out)) == (None, times_in(source))
    with av.open(str(out)) as copy, Clip(out).open_video() as video:
        assert sorted(each.type for each in copy.streams) == ["audio", "video"]
        assert (video.stream.width, video.lead) == (160, pytest.approx(1, abs=0.05))
    assert not any(word in out.read_bytes() for word in (b"Secret", b"48.8577"))
    redact(source, out, mute=True)
    with av.open(str(out)) as copy:
        assert not copy.streams.audio


def test_a_folder_of_photos_gets_upright_copies_with_no_tags(tmp_path, people, exiftool):
    tags = {"xmp": xmp(("Secret", RIGHT)), "date": "2019:07:04 12:00:00"}
    photo(tmp_path / "in/deep/a.jpg", ANN, BOB, orientation=6, **tags)
    sideways = PIL.Image.open(photo(tmp_path / "in/b.png", STRANGER, BOB))
    sideways.rotate(180).save(tmp_path / "in/b.png")
    (tmp_path / "in/bad.mp4").write_text("no video")
    for _ in range(2):  # the second run does not take the copies for sources
        done = redact(
            tmp_path / "in", tmp_path / "in/out", people=Recognizer.load(people), keep=ANN
        )
        assert [Path(each.out).name for each in done if not each.error] == ["b.png", "a.jpg"]
    copy = tmp_path / "in/out/deep/a.jpg"
    assert (bare(copy, LEFT), bare(copy, RIGHT)) == ([True], [False])
    assert not {"RegionInfo", "DateTimeOriginal", "Orientation"} & exiftool(copy).keys()
    PIL.Image.open(tmp_path / "in/out/b.png").rotate(180).save(tmp_path / "back.png")
    assert bare(tmp_path / "back.png", LEFT) + bare(tmp_path / "back.png", RIGHT) == [False] * 2
    assert not (tmp_path / "in/out/bad.mp4").exists()


def test_added_boxes_cover_even_a_kept_face(pair, people):
    (table := pair.with_name("more.csv")).write_text(
        "\ufeffVideo;Start;End;Left;Top;Right;Bottom\r\npair.mp4;0:01;1,5;0,13;0,33;0,37;0,9\r\n"
    )
    redact(
        pair, out := pair.with_name("o.mp4"), people=Recognizer.load(people), keep=ANN, add=table
    )
    assert bare(out, LEFT) == [True] * 10 + [False] * 5 + [True] * 5


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("other.mp4,0,1,0,0,1,1", "not among"),
        ("pair.mp4,0,1,20,30,90,120", "not in pixels"),
        ("pair.mp4,2,1,0,0,1,1", "before start"),
    ],
)
def test_a_box_that_would_cover_nothing_is_refused(pair, row, problem):
    (table := pair.with_name("more.csv")).write_text(
        f"video,start,end,left,top,right,bottom\n{row}"
    )
    with pytest.raises(DataError, match=f"line 2: .*{problem}"):
        redact(pair, pair.with_name("out.mp4"), add=table)


def test_a_box_after_the_end_fails_the_copy(pair):
    (done,) = redact(pair, out := pair.with_name("out.mp4"), add=[Added(pair, LEFT, 62, 65)])
    assert ("after the end" in done.error, out.exists()) == (True, False)


def test_what_transparency_hid_stays_hidden(tmp_path):
    PIL.Image.new("RGBA", (64, 64), (200, 0, 0, 0)).save(tmp_path / "a.png")
    redact(tmp_path / "a.png", tmp_path / "out.png")
    assert PIL.Image.open(tmp_path / "out.png").getcolors() == [(64 * 64, (255, 255, 255))]


def test_uncompressed_sound_stays_as_it_is(tmp_path):
    redact(encode(tmp_path / "a.mov", frames_of(ANN, 1), sound="pcm_s24le"), tmp_path / "out")
    with av.open(str(tmp_path / "out/a.mov")) as copy:
        sound = copy.streams.audio[0].codec_context
        assert (sound.name, sound.layout.nb_channels) == ("pcm_s24le", 1)


def test_a_source_is_never_replaced(pair):
    os.link(pair, alias := pair.with_name("alias.mp4"))
    for source, out in [(pair, pair), (pair, alias), (pair, pair.parent), (pair.parent,) * 2]:
        with pytest.raises(UsageError, match="source"):
            redact(source, out, force=True)


def test_a_mistake_is_refused_before_any_work(pair, people, cli):
    shutil.copy(pair, theirs := pair.with_name("theirs.mp4"))
    out = ["--out", pair.with_name("out.mp4")]
    assert cli("redact", pair, *out, "--people", people, "--keep", "Nobody").fails(1, "unknown")
    assert cli("redact", pair, *out, "--keep", ANN).fails(2, "--people")
    assert cli("redact", pair, "--out", theirs).fails(2, "--force")
    assert cli("redact", pair, "--out", pair.with_suffix(".avi")).fails(2, ".mp4")
    assert not out[1].exists()


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX limits")
def test_a_failed_run_leaves_nothing(pair):
    process = start("redact", pair, "--out", pair.parent / "out", command=with_room(3000))
    assert f"{pair.parent / 'out/pair.mp4'}: File too large" in process.communicate()[1]
    assert (process.returncode, list(pair.parent.glob("out/*"))) == (1, [])


@pytest.mark.parametrize("name", ["dark", "jumping"])
def test_a_face_in_hard_footage_is_covered_in_every_frame(data, tmp_path, name):
    redact(data / f"moving/{name}.mp4", out := tmp_path / "out.mp4")
    truth = np.loadtxt(data / f"moving/{name}.csv", delimiter=",", skiprows=1).clip(0).astype(int)
    parts = [
        f.image[t:b, a:c] for f, (a, t, c, b) in zip(every_frame(Clip(out)), truth, strict=True)
    ]
    assert min((np.abs(part.astype(int) - 40).max(axis=2) <= 10).mean() for part in parts) > 0.9


def test_the_hidden_faces_leave_nothing_in_the_cache(pair, people, tmp_path):
    before = cache.usage().feature_bytes
    other = side_by_side(tmp_path / "new.mp4", frames_of(STRANGER, 0.7), frames_of(ANN, 0.7))
    redact(other, tmp_path / "out.mp4", people=Recognizer.load(people), keep=ANN)
    assert cache.usage().feature_bytes <= before


@pytest.fixture
def drawn(tmp_path, sface):
    """An archive of a photo in which the left half is noise, with a box drawn on that."""
    image = np.array(PIL.Image.open(path := photo(tmp_path / "a.png", STRANGER, ANN)))
    image[:, :160] = np.random.default_rng(0).integers(0, 255, (160, 160, 3))
    PIL.Image.fromarray(image).save(path)
    archive = Archive.create(tmp_path / "a.pmla", **sface)
    archive.index(path)
    archive.add_face("Dan", "v1", 0, LEFT)
    return archive, path


@pytest.mark.parametrize("then", ["tracks", "ignore", "erase"])
def test_a_drawn_face_is_covered_whoever_is_kept(drawn, cli, tmp_path, then):
    archive, path = drawn
    getattr(archive, then)("t2")
    assert cli("redact", path, "--out", tmp_path / "1.png", "--people", archive.path).status == 0
    archive.label("Ann", "t1")
    redact(path, tmp_path / "2.png", people=archive.recognizer(), keep="Ann")
    assert [bare(tmp_path / f"{n}.png", box) for n in (1, 2) for box in (LEFT, RIGHT)] == [
        [False],
        [False],
        [False],
        [True],
    ]


def test_no_stranger_is_shown_beside_somebody_to_hide_who_has_no_clear_face(drawn, tmp_path):
    archive, _ = drawn
    archive.enroll("Bob", photo(tmp_path / "bob.jpg", BOB))
    other = photo(tmp_path / "other.png", STRANGER, BOB)
    (done,) = redact(other, tmp_path / "out.png", people=archive.recognizer(), hide="Dan")
    assert (done.error, [each.person for each in done.visible]) == (None, ["Bob"])


def test_a_face_with_another_name_is_covered_if_it_could_be_the_hidden_one(tmp_path, sface):
    shots = {"Ann": (0, 1, 2), "Her twin": (8,)}
    twins = {
        p: [photo(tmp_path / f"{n}.jpg", ANN, shot=n) for n in own] for p, own in shots.items()
    }
    known = Recognizer.train(twins | {"Bob": [photo(tmp_path / "b.jpg", BOB)]}, **sface)
    source = photo(tmp_path / "pair.png", ANN, BOB)
    assert known.classify(photo(tmp_path / "alone.png", ANN)).person == "Her twin"
    (done,) = redact(source, tmp_path / "out.png", people=known, hide="Ann")
    assert [each.person for each in done.visible] == ["Bob"]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_the_copy_of_a_360_degree_video_is_one_too(data, tmp_path, suffix):
    redact(data / "recordings/sphere/round.mp4", out := tmp_path / f"out{suffix}")
    with av.open(out) as container:
        assert (
            spherical_tags(next(container.decode(video=0)))["ProjectionType"] == "equirectangular"
        )


@pytest.mark.parametrize(("size", "matrix"), [((1280, 720), "ITU709"), ((320, 240), "ITU601")])
def test_untagged_video_keeps_the_colours_that_a_player_shows(tmp_path, size, matrix):
    colour = np.full((*size[::-1], 3), (200, 40, 60), np.uint8)
    planes = av.VideoFrame.from_ndarray(colour).reformat(format="yuv420p", dst_colorspace=matrix)
    with av.open(source := tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 10, width=size[0], height=size[1])
        untagged = av.VideoFrame.from_ndarray(planes.to_ndarray(), "yuv420p")
        container.mux([*stream.encode(untagged), *stream.encode(None)])
    redact(source, tmp_path / "out.mp4")
    (frame,) = every_frame(Clip(tmp_path / "out.mp4"))
    assert frame.image[9, 9].tolist() == pytest.approx([200, 40, 60], abs=5)
