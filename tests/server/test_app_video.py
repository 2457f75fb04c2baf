"""Watching a video in the app, and working on its faces."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.archives import group_of, track_in, videos_of
from tests.support.pages import MARKUP, is_playing, press, type_name, visit
from tests.support.videos import ANN, BOB, CAT, blank, encode, frames_of


def test_a_video_plays_with_names_and_sound_in_any_format(page, archive, footage):
    encode(footage / "tape.avi", blank(7) + frames_of(BOB, 7), "mpeg4")
    encode(footage / "late.mp4", frames_of(CAT, 3), times=[5 + n / 10 for n in range(30)])
    encode(footage / "dolby.mp4", frames_of(ANN, 3), sound="ac3")
    archive.index(footage)
    visit(page, f"/videos/{track_in(archive, 'late').video_id}#1")
    page.wait_for_function("() => document.querySelector('video')?.currentTime >= 1")
    expect(page.locator(".controls")).to_contain_text("0:01 /")
    expect(page.locator(".box:visible")).to_have_count(1)

    visit(page, f"/videos/{track_in(archive, 'dolby').video_id}")
    page.keyboard.press("k")
    page.wait_for_function("() => document.querySelector('video').webkitAudioDecodedByteCount > 0")
    page.keyboard.press("m")
    expect(page.get_by_role("button", name="Unmute")).to_be_visible()

    archive.label(MARKUP, group_of(archive, BOB))
    visit(page, "/videos")
    page.get_by_role("link", name="meeting.mp4").click()
    expect(page.locator(".lanes .lane")).to_have_count(4)
    page.locator(".lanes").get_by_role("link", name=MARKUP).click()
    page.locator(f"button[data-play={track_in(archive, 'tape', 8).track}]").click()
    is_playing(page, after=1)
    expect(page.locator("dialog .box")).to_have_text(MARKUP)
    expect(page.locator("dialog .controls")).to_contain_text("0:13 /")


def test_a_name_is_corrected_while_watching(page, archive):
    archive.label("Oops", group_of(archive, BOB))
    (bob,) = (each for each in archive.tracks("p1") if "meeting" in each.video)
    visit(page, f"/videos/{bob.video_id}")
    strip = page.locator(".lanes .strip").first
    strip.click(position={"x": strip.bounding_box()["width"] * 3.3 / 14, "y": 9})
    expect(page).to_have_url(re.compile(r"#3\.[2-4]\d$"))
    page.keyboard.press("+")
    slider, lane = (each.bounding_box() for each in (page.get_by_label("Time", exact=True), strip))
    assert (slider["x"], slider["width"]) == (lane["x"], lane["width"])
    assert lane["width"] > 1.5 * page.locator(".timeline").bounding_box()["width"]
    page.get_by_label("Speed").select_option("2")
    assert page.evaluate("document.querySelector('video').playbackRate") == 2
    page.reload()
    expect(page.locator(".controls")).to_contain_text("0:03 /")
    page.keyboard.press("Space")
    is_playing(page, after=3.4)
    page.locator(f".box[data-track={bob.track}]").click(force=True)
    paused_at = page.evaluate("document.querySelector('video').currentTime")
    expect(page.get_by_label("Name of this face")).to_have_value("Oops")
    page.keyboard.type("Bob\n")
    is_playing(page, after=paused_at)
    expect(page.locator(f".box[data-track={bob.track}]")).to_have_text("Bob")
    expect(page.locator(".lanes .lane", has_text="Bob")).to_have_count(1)
    assert videos_of(archive, "Bob") == {"meeting"}
    archive.forget("Bob", tracks=False)
    assert videos_of(archive, "Oops") == {f"{BOB}-1", f"{BOB}-2"}


def test_a_box_is_drawn_around_a_face_that_was_missed(page, archive):
    page.allowed.append("404")  # a picture of the face that is undone
    missed = track_in(archive, f"{ANN}-1")
    *_, left, top, right, bottom = archive.boxes(missed.video_id, 0, 1)[missed.track][0]
    archive.erase(missed.track)
    visit(page, f"/videos/{missed.video_id}#0.13")  # between two frames that the archive samples
    expect(page.locator(".screen p")).to_be_hidden()
    page.keyboard.press("a")
    x, y, width, height = page.locator("#player .screen").bounding_box().values()
    page.mouse.move(x + right * width, y + bottom * height)
    page.mouse.down()
    page.mouse.move(x + left * width, y + top * height, steps=3)
    page.mouse.up()
    type_name(page, page.get_by_label("Name of this face"), "Ann")
    expect(page.locator(".box:visible")).to_have_text("Ann")
    (drawn,) = archive.tracks(missed.video_id)
    assert drawn.confirmed
    assert drawn.end > 0.5
    first = archive.boxes(missed.video_id, 0, 1)[drawn.track][0]
    assert first[2:] == pytest.approx([left, top, right, bottom], abs=0.01)
    assert videos_of(archive, "Ann") == {f"{ANN}-1"}
    press(page, "Undo", "Undone")
    assert archive.tracks(missed.video_id) == []

    for key in ("a", "ArrowDown", "Shift+ArrowRight", "Enter"):
        page.keyboard.press(key)
    type_name(page, page.get_by_label("Name of this face"), "By keys")
    (rows,) = archive.boxes(missed.video_id, 0, 1).values()
    assert rows[0, 2:] == pytest.approx([0.45, 0.41, 0.56, 0.61], abs=0.001)
