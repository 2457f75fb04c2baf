"""Editing a redaction in the browser."""

from base64 import b64decode

import numpy as np
import pytest
from playwright.sync_api import expect

from pml_face import Clip
from pml_face.archive.redaction_edits import RedactionEdits
from pml_face.media.pictures import read_picture
from pml_face.redaction.face_search import every_frame
from tests.support.archives import track_in
from tests.support.pages import MARKUP, choose, does, press, serious_faults, settles, visit
from tests.support.photos import photo
from tests.support.videos import ANN, encode, sliding_patch, where_the_patch_is

FILL, FPS = 40, 25


@pytest.fixture(autouse=True)
def networks_at_hand(models, monkeypatch):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))


@pytest.fixture
def ann(archive):
    archive.label(MARKUP, (track := track_in(archive, f"{ANN}-1")).track)
    return track


def is_ready(page):
    expect(page.locator("#work")).to_contain_text("Check all of it")
    expect(page.locator("#saved")).to_have_text("Saved")
    settles(page)


def edit(page, video):
    visit(page, f"/redact/{video}")
    is_ready(page)


def added(archive, footage, name):
    archive.index(footage)
    return next(each.id for each in archive.videos() if each.path.endswith(name))


def covered(image):
    return abs(image.astype(int) - FILL).max(axis=2) < 6


def shown_at(page, time=None):
    """The preview's picture, once it is that of this time."""
    if time is not None:
        page.get_by_role("slider", name="Time").evaluate(
            "(slider, value) => { slider.value = value; slider.oninput(); }", time
        )
        page.wait_for_function(
            "() => (v => v.readyState > 2 && !v.seeking)(document.querySelector('video'))"
        )
    page.wait_for_timeout(300)
    address = page.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    return read_picture(b64decode(address.split(",")[1]))


def downloaded(page, folder):
    with page.expect_download() as made:
        page.get_by_role("button", name="Download").click()
    made.value.save_as(path := folder / made.value.suggested_filename)
    return path, [frame.image for frame in every_frame(Clip(path))]


def drag(page, start, end):
    area = page.locator(".screen").bounding_box()
    for (x, y), act in [(start, page.mouse.down), (end, page.mouse.up)]:
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"], steps=3)
        act()


def test_a_user_keeps_somebody_overrules_that_by_clicks_and_downloads(ann, archive, page, tmp_path):
    visit(page, f"/videos/{ann.video_id}")
    choose(page, "More", "Redact a copy")
    is_ready(page)
    face = page.locator(".head")
    expect(face).to_contain_text("covered")
    assert covered(shown_at(page))[70:100, 65:95].all()
    assert page.request.get(page.url.split("/redact/")[0] + "/api/redaction").json()["id"] is None

    page.get_by_role("checkbox", name=MARKUP).check()
    expect(page.locator("#visible li")).to_contain_text(MARKUP)
    expect(face).to_contain_text("visible")
    face.click()
    for scheme, width in [("dark", 360), ("light", 1280)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert serious_faults(page) == []
    press(page, "Hide", "is hidden")
    expect(page.locator("#visible")).not_to_contain_text("0:00.00")
    expect(face).to_contain_text("covered")
    is_ready(page)
    (click,) = archive.redaction_edits(ann.video_id).edits.decisions
    assert click.span[0] == 0 < click.span[1]
    shown = shown_at(page, 0)
    path, frames = downloaded(page, tmp_path)
    assert path.name == f"{ANN}-1-redacted.mp4"
    assert (covered(shown) != covered(frames[0])).mean() < 0.03

    face.press("Enter")
    does(page, lambda: page.keyboard.press("Delete"), "is deleted")
    expect(face).to_contain_text("no cover")
    assert covered(downloaded(page, tmp_path)[1][0])[70:100, 65:95].mean() < 0.3
    for _ in range(2):
        page.keyboard.press("Control+z")
    expect(face).to_contain_text("visible")
    expect(page.locator("#edits li")).to_have_count(0)


@pytest.mark.parametrize(
    ("name", "sound", "lead"),
    [("plain.mp4", None, 0), ("late.mp4", "aac", 0.3), ("a.mkv", "ac3", 0)],
)
def test_a_drawn_box_follows_both_ways_and_the_copy_is_as_shown(
    archive, footage, page, tmp_path, name, sound, lead
):
    times = (np.arange(8 * FPS) / FPS).tolist()
    encode(
        footage / name,
        sliding_patch(times),
        times=[t + lead for t in times],
        sound=sound,
        lead=lead,
    )
    edit(page, video := added(archive, footage, name))
    is_converted = page.locator("video").evaluate("video => video.src.startsWith('blob:')")
    assert is_converted == (sound == "ac3")
    shown_at(page, 6.4)
    page.keyboard.press("a")
    drag(page, *np.reshape(where_the_patch_is(6.4), (2, 2)))
    expect(page.get_by_label("to", exact=True)).to_have_value("")
    shown_at(page, 0.4)
    page.keyboard.press("i")
    is_ready(page)
    (box,) = archive.redaction_edits(video).edits.add
    assert (box.start, box.end, box.held) == (pytest.approx(0.4), None, ())

    frames = downloaded(page, tmp_path)[1]
    is_bare = [(f[..., 0].astype(int) - f[..., 1] > 50).any() for f in frames]
    assert is_bare == [time < 0.4 for time in times]
    for number in (9, 10, 52, 157):
        assert (covered(shown_at(page, times[number])) != covered(frames[number])).mean() < 0.008


def test_a_lost_box_holds_still_until_it_is_moved_and_can_be_pinned(archive, footage, page):
    times = (np.arange(2 * FPS) / FPS).tolist()
    frames = sliding_patch(times)
    frames[FPS:] = [255 - np.flip(each, 1) // 2 for each in frames[FPS:]]
    encode(footage / "cut.mp4", frames, times=times)
    edit(page, video := added(archive, footage, "cut.mp4"))

    def saved():
        is_ready(page)
        return archive.redaction_edits(video).edits.add[0]

    page.keyboard.press("a")
    drag(page, *np.reshape(where_the_patch_is(0), (2, 2)))
    expect(page.locator("#doubts")).to_contain_text("Box 1 could not be followed")
    expect(page.locator("#doubts")).to_contain_text("0:00.96 to 0:02")
    before = saved().path
    assert serious_faults(page) == []
    shown_at(page, 1.6)
    left, _, right, _ = where_the_patch_is(1.6)
    drag(page, ((before[-1][1] + before[-1][3]) / 2, 0.5), (1 - (left + right) / 2, 0.5))
    expect(page.locator("#doubts")).to_contain_text("0:00.96 to 0:01.00")
    path = saved().path
    assert path[0] == before[0]
    at_the_cut = next(row for row in path if row[0] == 1)
    assert at_the_cut[1] == pytest.approx(1 - where_the_patch_is(1)[2], abs=0.02)

    page.get_by_label("Pin it still").check()
    width = saved().box[2] - saved().box[0]
    page.locator(".drawn").press("Shift+ArrowRight")
    assert (saved().path, saved().box[2] - saved().box[0]) == ((), pytest.approx(width + 0.01))
    end = page.get_by_label("to", exact=True)
    for text, wanted in [("0:01,8", 1.8), ("soon", 1.8), ("", None)]:
        end.fill(text)
        end.press("Enter")
        assert saved().end == wanted


def test_edits_outlast_a_restart_and_follow_the_archive_and_no_tab_loses_any(
    ann, archive, server, page
):
    page.allowed += ["409"]
    edit(page, ann.video_id)
    page.get_by_role("checkbox", name=MARKUP).check()
    is_ready(page)
    theirs = RedactionEdits(keep=[MARKUP], style="blur")
    archive.save_redaction_edits(ann.video_id, theirs)
    does(page, page.get_by_label("Leave out the sound").click, "was not saved")
    expect(page.get_by_label("Style")).to_have_value("blur")
    assert archive.redaction_edits(ann.video_id).edits == theirs

    page.goto("about:blank")  # so that the restart cuts no request short
    archive.rename(MARKUP, "Anna")
    server.restart()
    edit(page, ann.video_id)
    expect(page.get_by_role("checkbox", name="Anna")).to_be_checked()
    expect(page.locator("#visible li")).to_contain_text("Anna")

    archive.label("Anna", ann.track, is_them=False)
    archive.label("Anna", track_in(archive, f"{ANN}-2").track)
    press(page, "Download", "names or faces have changed")
    is_ready(page)
    expect(page.locator("#visible h2")).to_contain_text("Nobody")


def test_with_no_connection_download_says_why_and_the_edit_is_saved_later(ann, archive, page):
    page.allowed += ["INTERNET_DISCONNECTED"]
    edit(page, ann.video_id)
    page.context.set_offline(True)
    does(page, page.get_by_role("checkbox", name=MARKUP).check, "not saved")
    press(page, "Download", "Nothing was downloaded")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    is_ready(page)
    assert archive.redaction_edits(ann.video_id).edits.keep == (MARKUP,)


def test_a_photo_is_edited_by_keys_alone(archive, footage, page, tmp_path):
    photo(footage / "ann.jpg", ANN)
    edit(page, added(archive, footage, "ann.jpg"))
    page.locator(".head").press("Enter")
    does(page, lambda: page.keyboard.press("Enter"), "kept visible")
    expect(page.locator("#visible li")).to_have_count(1)
    for key in ("a", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    is_ready(page)
    path, (copy,) = downloaded(page, tmp_path)
    assert path.name == "ann-redacted.jpg"
    assert 0.02 < covered(copy).mean() < 0.3
    assert (covered(shown_at(page)) != covered(copy)).mean() < 0.03
