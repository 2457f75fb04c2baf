"""Making a redacted copy in the browser."""

import pytest
from playwright.sync_api import expect

from pml_face import Clip
from pml_face.redaction.face_search import every_frame
from tests.support.archives import track_in
from tests.support.pages import MARKUP, choose, settles, visit
from tests.support.videos import ANN


@pytest.fixture(autouse=True)
def networks_at_hand(models, monkeypatch):
    monkeypatch.setenv("PML_FACE_MODELS", str(models))


def test_a_user_keeps_somebody_covers_more_and_downloads(archive, page, tmp_path):
    archive.label(MARKUP, (track := track_in(archive, f"{ANN}-1")).track)
    visit(page, f"/videos/{track.video_id}")
    choose(page, "More", "Redact a copy")
    settles(page)
    page.get_by_role("checkbox", name="Keep").check()
    page.get_by_role("button", name="Make a preview").click()
    expect(page.locator("#visible")).to_contain_text(MARKUP)
    page.wait_for_function("() => document.querySelector('#preview video').videoWidth > 0")

    page.get_by_role("button", name="Cover something more").click()
    page.locator("#preview .screen").scroll_into_view_if_needed()
    area = page.locator("#preview .screen").bounding_box()
    page.mouse.move(area["x"] + 15, area["y"] + 15)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + area["height"] - 15)
    page.mouse.up()
    expect(page.locator("#copy")).to_be_hidden()
    page.get_by_role("button", name="Make a preview").click()
    expect(page.locator("#copy")).to_be_visible()

    with page.expect_download() as made:
        page.locator("#copy").click()
    made.value.save_as(tmp_path / "copy.mp4")
    first, *_, last = (
        frame.image[70:120, 50:75] for frame in every_frame(Clip(tmp_path / "copy.mp4"))
    )
    assert (first.std() < 4, last.std() > 4) == (True, True)
    assert made.value.suggested_filename == f"{ANN}-1-redacted.mp4"

    link = page.locator("#copy").get_attribute("href")
    archive.label(MARKUP, track.track, is_them=False)
    assert page.request.get(link).status == 404
    page.reload()
    expect(page.locator("#job")).to_contain_text("The archive has changed")
    expect(page.locator("#added li")).to_have_count(1)
