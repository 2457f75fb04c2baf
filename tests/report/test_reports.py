import shutil

import av
import numpy as np
import pytest

from pml_face import Recognizer
from tests.support.videos import ANN, BOB, blank, encode, frames_of

HOSTILE = "=<img src=x onerror=alert(1)> & [red]x[/] --> \x1b[2J"


@pytest.fixture
def hostile_model(model_file):
    """As an earlier release could save it, which took any name."""
    with Recognizer.editing(model_file) as recognizer, pytest.MonkeyPatch.context() as patch:
        patch.setattr("pml_face.names.new_name", str)
        recognizer.rename(ANN, HOSTILE)
    return model_file


def test_names_stay_text_in_the_terminal_csv_and_subtitles(cli, hostile_model, demo, tmp_path):
    outcome = cli(
        "scan", hostile_model, demo.probe, "--csv", tmp_path / "s.csv", "--subtitles", tmp_path
    )
    assert "[red]x[/] --> \\x1b[2J" in outcome.out
    assert f",'{HOSTILE},0.0,2.0," in (tmp_path / "s.csv").read_text("utf-8")
    assert (tmp_path / "new.vtt").read_text("utf-8") == (
        "WEBVTT - Who appears when, by pml-face\n\n00:00:00.000 --> 00:00:02.000\n"
        "=&lt;img src=x onerror=alert(1)&gt; &amp; [red]x[/] --&gt; \x1b[2J\n"
    )


def test_videos_of_one_name_do_not_overwrite_each_others_files(cli, demo_model, demo, tmp_path):
    for name in ("a/v.mp4", "b/V.mov"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(demo.probe, tmp_path / name)
    cli("scan", demo_model, tmp_path, "--subtitles", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "a-v.mp4.vtt",
        "b-V.mov.vtt",
    }


def test_a_click_on_the_scan_report_seeks_the_video(cli, hostile_model, demo, tmp_path, open_page):
    video = shutil.copy(demo.scene, tmp_path / 'a #1 "100%"?.mp4')
    cli("scan", hostile_model, video, "--report", tmp_path / "out/scan.html")
    page = open_page(tmp_path / "out/scan.html")
    assert page.locator(".strip").count() == 4
    assert "<img src=x onerror=alert(1)>" in page.inner_text("body")
    assert page.locator("img[src=x]").count() == 0
    page.click('.interval[data-start="10.0"]')
    page.wait_for_function(
        "video => video.readyState > 1 && Math.abs(video.currentTime - 10) < 0.1",
        arg=page.query_selector("video"),
    )


def test_the_evaluation_report_draws_every_figure_and_the_mistakes(cli, demo, tmp_path, open_page):
    people = shutil.copytree(demo.people, tmp_path / "people")
    shutil.move(people / BOB / "clip1.mp4", people / ANN / "<b>wrong.mp4")
    options = [
        "--embedder",
        "hog",
        "--gallery-clips",
        1,
        "--splits",
        4,
        "--methods",
        "auto,pml-paper,mean",
    ]
    assert cli("evaluate", people, *options, "--report", tmp_path / "r.html").status == 0
    page = open_page(tmp_path / "r.html")
    assert page.locator(".plot").count() == 4 + 4 + 4 + 2  # curves, distances, clips and descents
    assert "<b>wrong.mp4" in page.locator("details").first.inner_text()
    assert page.locator(".mistake img").count() >= 3
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_the_contact_sheet_shows_every_track(cli, demo, tmp_path, open_page):
    found = cli(
        "cluster", demo.scene, "--embedder", "hog", "--report", tmp_path / "c.html", "--json"
    )
    assert open_page(tmp_path / "c.html").locator(".appearance img").count() == len(found.json) > 3


def decoded(path):
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context.name
        frames = [(f.time, f.to_ndarray(format="rgb24")) for f in container.decode(video=0)]
    with av.open(str(path)) as container:
        sound = sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))
    return codec, [time - frames[0][0] for time, _ in frames], [image for _, image in frames], sound


@pytest.mark.parametrize(
    ("name", "sound"), [("v.mp4", "aac"), ("v.mkv", "pcm_s16le"), ("v.ts", "mp2"), ("v.flv", "mp3")]
)
def test_an_annotated_copy_keeps_timing_and_sound(cli, hostile_model, tmp_path, name, sound):
    times = [n / 20 for n in range(20)] + [1 + n / 5 for n in range(10)]
    source = encode(tmp_path / name, frames_of() + blank(1), times=times, sound=sound)
    assert cli("scan", hostile_model, source, "--annotate", tmp_path).status == 0
    codec, found_times, images, seconds = decoded(tmp_path / "v.annotated.mp4")
    assert codec == "h264"
    assert found_times == pytest.approx(times, abs=0.002)
    assert seconds == pytest.approx(decoded(source)[3], abs=0.1)
    is_marked = [np.ptp(image, axis=2).max() > 50 for image in images]  # the footage is grey
    assert is_marked == [True] * 20 + [False] * 10


def test_outputs_never_replace_the_users_own_files(cli, demo_model, demo, tmp_path):
    video, listing, transcript = (tmp_path / name for name in ("a.mp4", "faces.csv", "new.vtt"))
    shutil.copy(demo.probe, video)
    listing.write_text("path,person\na.mp4,Ada\n")
    transcript.write_text("WEBVTT\n\nmine")
    before = [path.read_bytes() for path in (video, listing, transcript)]
    assert cli("scan", demo_model, "--report", video, demo.probe).fails(2, "is not a scan report")
    assert cli("scan", demo_model, demo.probe, "--csv", listing).fails(
        2, "is not a table of intervals"
    )
    assert cli("scan", demo_model, demo.probe, "--subtitles", tmp_path).fails(
        1, "not a file of subtitles"
    )
    assert [path.read_bytes() for path in (video, listing, transcript)] == before


def test_annotated_copies_are_not_scanned_again_and_missing_letters_are_named(
    cli, model_file, demo, tmp_path
):
    shutil.copy(demo.probe, tmp_path)
    cli("rename", model_file, ANN, "李")
    assert "--font" in cli("scan", model_file, tmp_path, "--annotate", tmp_path).err
    assert (tmp_path / "new.annotated.mp4").exists()
    assert len(cli("scan", model_file, tmp_path, "--json").json) == 1
