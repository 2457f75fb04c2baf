"""Each page's main job, in Chromium, against the real server."""

import shutil
from base64 import b64encode

import PIL.Image
import pillow_heif
from playwright.sync_api import expect

from pml_face.cli.demo_videos import Role, film
from tests.server.write_lock import write_lock
from tests.support.archives import all_tracks, group_of, state_of, track_in, videos_of
from tests.support.pages import (
    MARKUP,
    agree,
    choose,
    does,
    download,
    press,
    settles,
    tick,
    type_name,
    visit,
)
from tests.support.serving import Server
from tests.support.videos import ANN, BOB, CAT, write_pictures


def test_naming_and_correcting_people_outlasts_a_restart(page, server, archive):
    groups = {person: group_of(archive, person) for person in (ANN, BOB, CAT)}
    with write_lock(archive.path):  # so that each name is typed while the first is under way
        for person, name in [(ANN, MARKUP), (BOB, "Bob"), (CAT, "Bob")]:
            page.get_by_label(f"Name of group {groups[person]}").fill(name)
            page.keyboard.press("Enter")
    settles(page)
    server.restart()
    page.reload()
    expect(page.locator(".named b")).to_have_text(["Bob", MARKUP])

    page.locator(".named .face").first.click()
    cats = [track_in(archive, f"{CAT}-{number}").track for number in (1, 2)]
    tick(page, *cats)
    type_name(page, page.get_by_label("Move to"), "Cat")
    assert videos_of(archive, "Cat") == {f"{CAT}-1", f"{CAT}-2"}
    page.locator(f"input[value={track_in(archive, f'{BOB}-1').track}]").check()
    does(page, page.get_by_role("button", name="Not them").click, "1 face as not Bob")
    assert f"{BOB}-1" not in videos_of(archive, "Bob")
    tick(page, track_in(archive, f"{BOB}-1").track)  # which is now among the rejected
    press(page, "Confirm", "Marked 1 face as Bob")
    expect(page.locator("#confirmed figure")).to_have_count(3)
    tick(page, portrait := track_in(archive, f"{BOB}-2").track)
    press(page, "Use as portrait", "Chose a portrait")
    assert archive.person("p2").face == portrait

    choose(page, "More", "Rename")
    expect(page.get_by_label("New name")).to_have_value("Bob")
    type_name(page, page.get_by_label("New name"), "Łukasz")
    expect(page.locator("h1")).to_have_text("Łukasz")
    visit(page, "/search?q=LUKASZ+ZZZ")
    expect(page.locator(".empty")).to_contain_text("No name, line of speech or file")
    page.get_by_role("searchbox").fill("LUK łuk")
    page.keyboard.press("Enter")
    expect(page.locator("#files .tile")).to_have_count(3)
    page.locator("#people a").click()
    table = download(page, lambda: choose(page, "Export", "Table of moments"))
    assert table.read_text("utf-8").count(".mp4,Łukasz,") == 3
    choose(page, "More", "Forget")
    page.get_by_label("Only the name").check()
    press(page, "Forget the name", "their faces stay")
    assert archive.names() == [MARKUP, "Cat"]


def test_faces_are_erased_ignored_and_removed_and_a_backup_brings_all_back(page, archive):
    page.allowed.append("404")  # the page of what has gone
    archive.label("Ann", group_of(archive, ANN))
    before, bobs = state_of(archive), group_of(archive, BOB)
    page.get_by_role("link", name="Archive").click()
    backup = download(page, page.get_by_role("button", name="Download a backup").click)

    visit(page, "/forget/p1")
    page.get_by_label("The name, and their faces").check()
    press(page, "Forget, and erase 4 faces", "erased 4 faces")
    page.goto(f"/people/{bobs}")
    does(page, page.get_by_role("button", name="Ignore these 3").click, "Ignored 3 faces")
    page.goto(f"/videos/{track_in(archive, f'{CAT}-1').video_id}")
    expect(page.locator(".lanes .lane")).to_have_count(1)
    choose(page, "More", "Remove from the archive")
    agree(page, "cannot be undone", "Remove", "Removed 1 video")
    assert len(state_of(archive)) == len(before) - 8

    page.get_by_role("link", name="Archive").click()
    type_name(page, page.get_by_label(f"Name of group {bobs}"), "Bob")
    page.locator("#backup").set_input_files(backup)
    agree(page, "Names given since are lost", "Restore", "restored")
    assert state_of(archive) == before


def test_guesses_are_reviewed_from_any_keyboard_and_confirmed_together(page, archive):
    visit(page, "/review")
    expect(page.locator(".empty")).to_contain_text("Name a face")
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    visit(page, "/review")
    expect(page.locator("#left")).to_contain_text("5 faces left")
    first = page.locator("h2:visible").inner_text()
    for _ in range(2):
        page.keyboard.press("s")
    expect(page.locator(".empty:visible")).to_contain_text("that you skipped")
    for _ in range(2):
        page.keyboard.press("u")
    expect(page.locator("h2:visible")).to_have_text(first)

    settles(page)
    page.get_by_label("Another name").first.focus()
    page.keyboard.press("Escape")
    asked = [each.get_attribute("value") for each in page.locator(".asked .tick:visible").all()]
    page.keyboard.press("1")
    cyrillic = {"key": "\u043d", "code": "KeyY"}
    does(page, lambda: page.dispatch_event("body", "keydown", cyrillic), "and 1 as somebody else")
    left_out, *rest = (archive.tracks(each)[0] for each in asked)
    assert (left_out.person, {each.confirmed for each in rest}) == (None, {True})

    visit(page, "/people/p2" if "Ann" in first else "/people/p1")
    page.locator("#guesses").get_by_text("Select all").click()
    press(page, "Confirm", "Marked")
    expect(page.locator("#guesses figure")).to_have_count(0)
    assert all(each.confirmed for each in all_tracks(archive) if each.person)


def drag_in(page, path):
    """The browser's own drag of a file from the desktop."""
    session, data = page.context.new_cdp_session(page), {"items": [], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": 300, "y": 200, "data": data | {"files": [str(path)]}}
        session.send("Input.dispatchDragEvent", event)


def paste(page, picture):
    """Through the browser's own clipboard."""
    page.context.grant_permissions(["clipboard-write"])
    page.evaluate(
        """content => navigator.clipboard.write([new ClipboardItem({ "image/png":
            new Blob([Uint8Array.from(atob(content), c => c.charCodeAt(0))], { type: "image/png" })
        })])""",
        b64encode(picture.read_bytes()).decode(),
    )
    page.keyboard.press("ControlOrMeta+V")


def test_search_takes_a_drag_or_a_paste_and_keeps_its_results(page, archive, tmp_path):
    def nearest():
        page.wait_for_url("**/search?*found=*")
        settles(page)
        track = page.locator("#matches [data-play]").first.get_attribute("data-play")
        return archive.tracks(track)[0].group

    pair = film([Role(ANN, [8], 0, 0.1), Role(BOB, [8], 0, 0.1, seat=1)])
    picture, found = write_pictures(tmp_path, pair) / "1.png", set()
    for number in (1, 2):
        visit(page, "/videos")
        paste(page, picture)
        page.get_by_role("button", name=f"Look for face {number}").click()
        found.add(nearest())
    assert found == {group_of(archive, ANN), group_of(archive, BOB)}

    visit(page, "/search")
    for person in (ANN, BOB):
        photo = pillow_heif.from_pillow(
            PIL.Image.fromarray(next(film([Role(person, [8], 0, 0.1)])))
        )
        photo.save(tmp_path / f"{person}.heic")
    for person in (ANN, BOB):  # the second comes while the first is under way
        drag_in(page, tmp_path / f"{person}.heic")
    assert nearest() == (bobs := group_of(archive, BOB))
    page.locator("#matches").get_by_text("Select all").click()
    type_name(page, page.get_by_label("Name", exact=True), "Found")
    page.get_by_role("link", name="Videos").click()
    page.go_back()
    expect(page.locator("#matches .name").first).to_have_text("Found")
    page.locator("#matches input").first.check()
    expect(page.get_by_label("Name", exact=True)).to_have_value("")
    page.locator("#matches [data-play]").last.click()
    page.get_by_role("link", name="More like this").click()
    expect(page.locator("h1")).to_have_text("Faces like this one")
    assert nearest() == bobs


def test_adding_a_folder_shows_progress_and_what_was_skipped(page, archive, footage, demo):
    shutil.copytree(demo.people / "s27", footage / "more")
    (footage / "more/broken.mp4").write_text("no video")
    (footage / "more/notes.txt").write_text("no picture")
    visit(page, "/add")
    page.get_by_role("button", name=str(footage)).click()
    page.get_by_role("button", name="more", exact=True).click()
    expect(page.get_by_label("Folder", exact=True)).to_have_value(str(footage / "more"))
    with write_lock(archive.path):  # holds the job up
        page.get_by_role("button", name="Add").click()
        expect(page.locator("progress").first).to_be_visible()
    expect(page.locator("#job")).to_contain_text("Added 3 videos")
    expect(page.locator("#job .problem")).to_contain_text("broken.mp4")
    expect(page.locator("#job")).to_contain_text(
        f"Passed over 1 other file in {footage}/more (.txt)"
    )

    visit(page, "/search?q=MORE")
    expect(page.locator("#files .tile")).to_have_count(3)
    page.wait_for_function("() => document.querySelector('.picture img').naturalWidth > 0")


def test_a_job_that_is_cancelled_or_dies_does_not_look_alive(page, server, archive, footage, demo):
    page.allowed += ["ERR_CONNECTION", "ERR_EMPTY"]
    shutil.copytree(demo.people / "s27", footage / "more")
    visit(page, "/add")
    assert server.client.post("/api/index", json={"folder": ' "" '}).status_code == 400
    page.get_by_label("Folder", exact=True).fill("more")
    with write_lock(archive.path):
        page.get_by_role("button", name="Add").click()
        expect(page.locator("#job")).to_contain_text("0 of 3 videos done")
        page.get_by_role("button", name="Cancel", exact=True).click()
        settles(page)
    expect(page.locator("#job")).to_contain_text("Cancelled")
    assert len(archive.videos()) < 10
    with write_lock(archive.path):
        page.get_by_role("button", name="Add").click()
        expect(page.locator("progress")).to_be_visible()
        server.stop()
        expect(page.locator("#job")).to_contain_text("does not answer")
    server.start()
    expect(page.locator("#job")).to_contain_text("Adding ended when pml-face was stopped")


def test_serve_makes_an_archive_that_is_new(tmp_path):
    with Server(tmp_path / "new.pmla") as server:
        assert server.client.get("/api/info").json()["videos"] == 0
