"""Each page's main job, in Chromium, against the real server."""

import shutil
from base64 import b64encode

import PIL.Image
import pillow_heif
from playwright.sync_api import expect

from pml_face.cli.demo_videos import Role, film
from tests.server.write_lock import write_lock
from tests.support.archives import all_tracks, group_of, state_of, track_in, videos_of
from tests.support.pages import MARKUP, does, press, settles, tick, type_name, visit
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
    expect(page.locator(".card b")).to_have_text(["Bob", MARKUP])

    page.get_by_role("link", name="Bob").click()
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

    page.get_by_text("Rename", exact=True).click()
    expect(page.get_by_label("New name")).to_have_value("Bob")
    type_name(page, page.get_by_label("New name"), "Łukasz")
    expect(page.locator("h1")).to_have_text("Łukasz")
    visit(page, "/?q=LUKASZ+X")
    expect(page.locator(".empty")).to_contain_text("Nobody has such a name")
    visit(page, "/?q=LUK+%C5%82uk")
    page.get_by_role("link", name="Łukasz").click()
    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Table").click()
    assert download.value.path().read_text("utf-8").count(".mp4,Łukasz,") == 3
    page.get_by_text("Forget", exact=True).click()
    page.get_by_label("Only the name").check()
    expect(page.locator("body")).not_to_have_class("busy")
    does(page, page.get_by_role("button", name="Forget for good").click, "their faces stay")
    assert archive.names() == [MARKUP, "Cat"]


def test_faces_are_erased_ignored_and_removed_and_a_backup_brings_all_back(page, archive):
    page.allowed.append("404")  # the page of what has gone
    archive.label("Ann", group_of(archive, ANN))
    before, bobs = state_of(archive), group_of(archive, BOB)
    page.get_by_role("link", name="Archive").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download a backup").click()
    backup = download.value.path()

    page.goto("/people/p1")
    page.get_by_text("Forget", exact=True).click()
    page.get_by_label("The name, and their faces").check()
    expect(page.locator("#erasure")).to_contain_text("erase 4 faces in 3 videos")
    expect(page.locator("body")).not_to_have_class("busy")
    does(page, page.get_by_role("button", name="Forget for good").click, "erased 4 faces")
    page.goto(f"/people/{bobs}")
    does(page, page.get_by_role("button", name="Ignore these 3").click, "Ignored 3 faces")
    page.goto(f"/videos/{track_in(archive, f'{CAT}-1').video_id}")
    expect(page.locator(".lane")).to_have_count(1)
    page.get_by_text("Remove from the archive").click()
    does(page, page.get_by_role("button", name="Remove this video").click, "Removed 1 video")
    assert len(state_of(archive)) == len(before) - 8

    page.get_by_role("link", name="Archive").click()
    type_name(page, page.get_by_label(f"Name of group {bobs}"), "Bob")
    page.get_by_text("Restore a backup").click()
    page.get_by_label("Backup file").set_input_files(backup)
    does(page, page.get_by_role("button", name="Restore").click, "restored")
    assert state_of(archive) == before


def test_guesses_are_reviewed_from_any_keyboard_and_confirmed_together(page, archive):
    visit(page, "/review")
    expect(page.locator(".empty")).to_contain_text("Name a face")
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    archive.label("Bob", track_in(archive, f"{BOB}-1").track)
    visit(page, "/review")
    expect(page.locator("#left")).to_contain_text("5 faces left")
    first = page.locator("h1:visible").inner_text()
    for _ in range(2):
        page.keyboard.press("s")
    expect(page.locator(".empty:visible")).to_contain_text("that you skipped")
    for _ in range(2):
        page.keyboard.press("u")
    expect(page.locator("h1:visible")).to_have_text(first)

    settles(page)
    page.get_by_label("Another name").first.focus()
    page.keyboard.press("Escape")
    asked = [each.get_attribute("value") for each in page.locator(".asked input:visible").all()]
    page.keyboard.press("1")
    cyrillic = {"key": "\u043d", "code": "KeyY"}
    does(page, lambda: page.dispatch_event("body", "keydown", cyrillic), "and left out 1")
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
        settles(page)
        track = page.locator("#matches [data-play]").first.get_attribute("data-play")
        return archive.tracks(track)[0].group

    pair = film([Role(ANN, [8], 0, 0.1), Role(BOB, [8], 0, 0.1, seat=1)])
    visit(page, "/search")
    paste(page, write_pictures(tmp_path, pair) / "1.png")
    expect(page.locator("#state")).to_contain_text("several people")
    found = {choice.click() or nearest() for choice in page.locator("#choices button").all()}
    assert found == {group_of(archive, ANN), group_of(archive, BOB)}

    for person in (ANN, BOB):  # the second comes while the first is under way
        photo = pillow_heif.from_pillow(
            PIL.Image.fromarray(next(film([Role(person, [8], 0, 0.1)])))
        )
        photo.save(tmp_path / f"{person}.heic")
        drag_in(page, tmp_path / f"{person}.heic")
    expect(page.locator("#choices button")).to_have_count(1)
    assert nearest() == (bobs := group_of(archive, BOB))
    page.locator("#matches").get_by_text("Select all").click()
    type_name(page, page.get_by_label("Name", exact=True), "Found")
    page.get_by_role("link", name="Videos").click()
    page.go_back()
    expect(page.locator("#matches label b").first).to_have_text("Found")
    page.locator("#matches input").first.check()
    expect(page.get_by_label("Name", exact=True)).to_have_value("")
    page.locator("#matches [data-play]").last.click()
    page.get_by_role("link", name="More like this").click()
    expect(page.locator("#state")).to_contain_text("nearest come first")
    assert nearest() == bobs


def test_adding_a_folder_shows_progress_and_every_page_fits_a_phone(page, archive, footage, demo):
    shutil.copytree(demo.people / "s27", footage / "more")
    (footage / "more/broken.mp4").write_text("no video")
    visit(page, "/add")
    page.get_by_role("button", name=str(footage)).click()
    page.get_by_role("button", name="more").click()
    expect(page.get_by_label("Folder")).to_have_value(str(footage / "more"))
    with write_lock(archive.path):  # holds the job up
        page.get_by_role("button", name="Add").click()
        expect(page.locator("progress").first).to_be_visible()
    expect(page.locator("#job")).to_contain_text("Added 3 videos")
    expect(page.locator("#job .problem")).to_contain_text("broken.mp4")

    visit(page, "/videos?q=MORE")
    expect(page.locator(".listed")).to_have_count(3)
    page.wait_for_function("() => document.querySelector('.picture img').naturalWidth > 0")
    page.get_by_text("Remove", exact=True).first.click()
    press(page, "Remove this video", "Removed 1 video")
    expect(page.locator(".listed")).to_have_count(2)

    archive.label("Wolfeschlegelsteinhausenbergerdorff" * 2, track_in(archive, f"{ANN}-1").track)
    page.set_viewport_size({"width": 360, "height": 700})
    for address in [
        "/",
        "/people/p1",
        f"/people/{group_of(archive, BOB)}",
        "/review",
        "/videos",
        "/videos/v1",
        "/search",
        "/add",
        "/archive",
    ]:
        page.goto(address)
        expect(page.locator("nav")).to_be_visible()
        expect(page.locator("body")).not_to_have_class("busy")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


def test_a_job_that_is_cancelled_or_dies_does_not_look_alive(page, server, archive, footage, demo):
    page.allowed += ["ERR_CONNECTION", "ERR_EMPTY"]
    shutil.copytree(demo.people / "s27", footage / "more")
    visit(page, "/add")
    assert server.client.post("/api/index", json={"folder": ' "" '}).status_code == 400
    page.get_by_label("Folder").fill("more")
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
