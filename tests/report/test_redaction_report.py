"""The HTML report of a redaction."""

from base64 import b64decode

import numpy as np
import pytest

from pml_face.media.pictures import read_picture
from pml_face.redaction import Doubt, Redacted, Visible
from pml_face.report.redaction import write_redaction_report
from tests.support.videos import blank, encode


def test_each_moment_has_its_true_times_and_its_own_frame_with_the_box_marked(tmp_path, open_page):
    frames = [np.full((120, 160, 3), 20 * n, np.uint8) for n in range(10)]
    times = [1 + n / 10 for n in range(10)]
    out = encode(tmp_path / "copy.mp4", frames, times=times, sound="aac", lead=1)
    box = (0.25, 0.25, 0.75, 0.75)
    visible = (Visible("Ann", 0.16, 0.24, box), Visible("Ann", 0.5, 1.0, box))
    doubts = (Doubt(0.3, 0.3, "<b>Look</b>", box=box), Doubt(1.0, 1.0, "The end."))
    copy = Redacted("a.mp4", str(out), 10, 10, 1, visible, doubts)
    write_redaction_report([copy], tmp_path / "report.html")

    page = open_page(tmp_path / "report.html")
    assert "Ann for 0.6 s" in page.inner_text("body")
    assert page.locator(".visible .quiet").all_inner_texts()[0] == "0:00.1 to 0:00.3"
    assert page.locator(".doubt .quiet").all_inner_texts() == ["<b>Look</b>", "The end."]
    marked, last = (
        read_picture(b64decode(each.get_attribute("src").split(",")[1])).astype(int)
        for each in page.locator(".doubt img").all()
    )
    assert abs(marked[120, 160] - 60).max() < 5 > abs(last - 180).max()
    assert marked[120, 74, 0] > marked[120, 74, 2] + 60
    page.locator(".doubt button").first.click()
    assert abs(page.locator("video").evaluate("video => video.currentTime") - 1.3) < 0.05


@pytest.mark.parametrize(("sound", "is_told"), [("ac3", True), ("aac", False)])
def test_the_report_tells_of_sound_that_a_browser_drops(tmp_path, sound, is_told):
    out = encode(tmp_path / "copy.mp4", blank(1), sound=sound)
    write_redaction_report([Redacted("a.mp4", str(out), 10)], report := tmp_path / "report.html")
    assert ("The copy has sound" in report.read_text()) == is_told
