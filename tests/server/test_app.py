"""Each page's main job, in Chromium, against the real server."""

import shutil

import pytest
from playwright.sync_api import expect

from pml_face.demo.footage import Role, film
from tests.support.archives import all_tracks, group_of, state_of, track_in, videos_of
from tests.support.serving import Server
from tests.support.videos import ANN, BOB, CAT, blank, encode, frames_of, write_pictures

expect.set_options(timeout=60_000)
MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture
def server(archive, footage):
    with Server(archive.path, "--folder", footage) as running:
        yield running


@pytest.fixture
def faults():
    found = []
    yield found
    assert not found


@pytest.fixture
def page(browser, server, faults):
    page = browser.new_page(base_url=server.address)
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    # An address without the secret path is refused, and the refusal leads on to that path.
    page.on(
        "console", lambda n: n.type == "error" and "401" not in n.text and faults.append(n.text)
    )
    page.goto(server.link)
    yield page
    page.close()


def does(page, action, notice):
    action()
    expect(page.locator("#notice")).to_contain_text(notice)
    expect(page.locator("body")).not_to_have_class("busy")


def type_name(page, field, name):
    page.wait_for_load_state()  # a user sees nothing until the scripts have run
    field.fill(name)
    does(page, lambda: field.press("Enter"), name)


def is_playing(page, after):
    page.wait_for_function(
        "after => (v => v && !v.paused && v.currentTime > after)(document.querySelector('video'))",
        arg=after,
    )


def test_naming_and_correcting_people_outlasts_a_restart(page, server, archive):
    groups = {person: group_of(archive, person) for person in (ANN, BOB, CAT)}
    with archive._database.writing():  # so that each name is typed while the first is under way
        for person, name in [(ANN, MARKUP), (BOB, "Bob"), (CAT, "Bob")]:
            page.get_by_label(f"Name of group {groups[person]}").fill(name)
            page.keyboard.press("Enter")
    expect(page.locator(".card form")).to_have_count(2)
    server.restart()
    page.reload()
    expect(page.locator(".card b")).to_have_text(["Bob", MARKUP])

    page.get_by_role("link", name="Bob").click()
    cats = [track_in(archive, f"{CAT}-{number}").track for number in (1, 2)]
    for track in cats:
        page.locator(f"input[value={track}]").check()
    type_name(page, page.get_by_label("Move to"), "Cat")
    assert videos_of(archive, "Cat") == {f"{CAT}-1", f"{CAT}-2"}
    page.locator(f"input[value={track_in(archive, f'{BOB}-1').track}]").check()
    does(page, page.get_by_role("button", name="Not them").click, "as not Bob")
    assert f"{BOB}-1" not in videos_of(archive, "Bob")
    does(page, page.get_by_role("button", name="Undo").click, "Undid")
    expect(page.locator("#confirmed figure")).to_have_count(3)

    page.get_by_text("Rename").click()
    type_name(page, page.get_by_label("New name"), "Łukasz")
    expect(page.locator("h1")).to_have_text("Łukasz")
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
    archive.label("Ann", group_of(archive, ANN))
    before, bobs = state_of(archive), group_of(archive, BOB)
    page.get_by_role("link", name="Archive").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download a backup").click()
    backup = download.value.path()

    page.goto("/people/p1")
    page.get_by_text("Forget", exact=True).click()
    page.get_by_label("The name, and their faces").check()
    expect(page.locator("#erasure")).to_contain_text("erase 4 tracks in 3 videos")
    expect(page.locator("body")).not_to_have_class("busy")
    does(page, page.get_by_role("button", name="Forget for good").click, "erased 4 tracks")
    page.goto(f"/people/{bobs}")
    does(page, page.get_by_role("button", name="Ignore all").click, "Ignored 3 tracks")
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


def test_guesses_are_reviewed_from_the_keyboard_and_confirmed_together(page, archive):
    page.goto("/review")
    expect(page.locator(".empty")).to_contain_text("Name a face")
    archive.label("Ann", track_in(archive, f"{ANN}-1").track)
    page.reload()
    expect(page.locator("h1")).to_have_text("Is this Ann?")
    asked = page.locator("#question").get_attribute("data-tracks").split()[0]
    does(page, lambda: page.keyboard.press("n"), "as not Ann")
    assert archive.tracks(asked)[0].person is None
    does(page, lambda: page.keyboard.press("u"), "Undid")
    does(page, lambda: page.keyboard.press("u"), "no answer here")
    does(page, lambda: page.keyboard.press("y"), "as Ann")
    assert archive.tracks(asked)[0].confirmed

    page.goto("/people/p1")
    page.locator("#guesses").get_by_text("Select all").click()
    does(page, page.get_by_role("button", name="Confirm").click, "as Ann")
    expect(page.locator("#guesses figure")).to_have_count(0)
    assert all(each.confirmed for each in all_tracks(archive) if each.person)


def test_a_video_plays_with_names_even_in_a_format_that_browsers_lack(page, archive, footage):
    encode(footage / "tape.avi", blank(7) + frames_of(BOB, 7), "mpeg4")
    encode(footage / "late.mp4", frames_of(CAT, 3), times=[5 + n / 10 for n in range(30)])
    archive.index(footage)
    page.goto(f"/videos/{track_in(archive, 'late').video_id}#1")
    page.wait_for_function("() => document.querySelector('video')?.currentTime >= 1")
    expect(page.locator(".controls")).to_contain_text("0:01 /")
    expect(page.locator(".box")).to_have_count(1)

    archive.label(MARKUP, group_of(archive, BOB))
    page.goto("/videos")
    page.get_by_role("link", name="meeting.mp4").click()
    expect(page.locator(".lane")).to_have_count(4)
    page.locator(".lane", has_text=MARKUP).locator("button").first.click()
    is_playing(page, after=2)
    expect(page.locator(".box.wanted")).to_have_text(MARKUP)

    page.get_by_role("link", name=MARKUP).click()
    page.locator(f"[data-play={track_in(archive, 'tape', 8).track}]").click()
    is_playing(page, after=1)
    expect(page.locator("dialog .box")).to_have_text(MARKUP)
    expect(page.locator("dialog .controls")).to_contain_text("0:13 /")


def test_search_asks_which_face_and_ranks_its_moments(page, archive, tmp_path):
    pair = film([Role(ANN, [8], 0, 0.1), Role(BOB, [8], 0, 0.1, seat=1)])
    page.goto("/search")
    page.locator("input[type=file]").set_input_files(write_pictures(tmp_path, pair) / "1.png")
    expect(page.locator("#state")).to_contain_text("several people")
    nearest = set()
    for choice in page.locator("#choices button").all():
        choice.click()
        expect(page.locator("body")).not_to_have_class("busy")
        track = page.locator("#matches [data-play]").first.get_attribute("data-play")
        nearest.add(archive.tracks(track)[0].group)
    assert nearest == {group_of(archive, ANN), group_of(archive, BOB)}
    page.locator("#matches input").first.check()
    type_name(page, page.get_by_label("Name", exact=True), "Found")
    expect(page.locator("#matches figcaption").first).to_have_text("Found")


def test_adding_a_folder_shows_progress_and_every_page_fits_a_phone(page, archive, footage, demo):
    shutil.copytree(demo.people / "s27", footage / "more")
    (footage / "more/broken.mp4").write_text("no video")
    page.goto("/add")
    page.get_by_label("Folder").fill("more")
    with archive._database.writing():  # holds the job up
        page.get_by_role("button", name="Add").click()
        expect(page.locator("progress").first).to_be_visible()
    expect(page.locator("#job")).to_contain_text("Added 3 videos")
    expect(page.locator("#job .problem")).to_contain_text("broken.mp4")

    archive.label("Wolfeschlegelsteinhausenbergerdorff" * 2, track_in(archive, f"{ANN}-1").track)
    page.set_viewport_size({"width": 360, "height": 700})
    for address in [
        "/",
        "/people/p1",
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
