"""The transcript in the browser."""

from playwright.sync_api import expect

from tests.server.conftest import page, server  # noqa: F401
from tests.speech.script import ANNS, NOBODYS
from tests.support.pages import MARKUP, press, settles, visit


def test_words_lead_to_their_line_beside_the_player_which_follows_the_names(archive, page):  # noqa: F811
    archive.label(MARKUP, archive.transcript()[0].track)
    visit(page, "/search")
    page.get_by_label("Words that are said").fill("jerry")
    page.get_by_role("button", name="Search", exact=True).click()
    expect(page.locator("#said tr")).to_contain_text([ANNS[1]])
    page.locator("#said a").click()
    settles(page)
    current = page.locator("#transcript [aria-current]")
    expect(current).to_contain_text(MARKUP + ANNS[1])
    assert (
        page.locator("#transcript").bounding_box()["x"]
        > page.locator("#player").bounding_box()["width"]
    )
    page.get_by_role("button", name=NOBODYS).click()
    expect(current).to_contain_text(NOBODYS)
    page.wait_for_function("Math.abs(document.querySelector('video').currentTime - 6.2) < 0.1")
    press(page, "Undo", "Undid")
    expect(page.locator("#transcript li").first).to_contain_text("Unnamed")
