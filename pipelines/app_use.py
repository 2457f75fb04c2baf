"""Regenerate the app's tables in docs/accuracy.md and docs/speed.md, by using it in Chromium."""

import argparse
import logging
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import made_up
from archive_footage import Indexed
from playwright.sync_api import Locator, Page, sync_playwright
from service import running
from shows import Show, seasons, shows
from tables import percent, publish

from pml_face import Archive
from pml_face.evaluation.footage import OBJECT, STRANGER

Table = Iterator[dict[str, object]]
ACTIONS, TRACKS, PEOPLE, REPEATS = 20, 20_000, 500, 9


@contextmanager
def opened(archive: Path) -> Iterator[Page]:
    with running("serve", archive, "--port", 0) as lines, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(next(lines)["link"])
        yield page


def cast_of(show: Show) -> list[str]:
    """Return all who recur in a show, also those of whom it has no photos."""
    return sorted(show.counts.keys() - {OBJECT, STRANGER})


def settle(page: Page) -> None:
    page.wait_for_function("() => !document.body.matches('.busy')", polling=5)


class User:
    """Knows who a face is once a page shows it. An action is one change to the archive."""

    def __init__(self, page: Page, indexed: Indexed) -> None:
        self.page, self.home, self.indexed, self.ticks = page, page.url.rstrip("/"), indexed, 0
        page.route(re.compile("/api/(thumbnails|portraits)/"), lambda route: route.abort())

    def act(self) -> bool:
        return self.correct() or self.name_a_card()

    def correct(self) -> bool:
        """Reject the wrong faces on somebody's page. Pages that have none are not opened."""
        archive = self.indexed.archive
        for person in archive.people(named=True):
            guesses = (
                self.indexed.who([t.track]) for t in archive.tracks(person.id, confirmed=False)
            )
            if set(guesses) - {None, person.person}:
                self.page.goto(f"{self.home}/people/{person.id}")
                faces = self.faces(self.page.locator("#guesses"))
                self.tick([track for track, who in faces.items() if who != person.person])
                self.page.get_by_role("button", name="Not them").click()
                return True
        return False

    def name_a_card(self) -> bool:
        """The first that shows one of the cast. Faces of others on it are unticked."""
        self.page.goto(f"{self.home}/")
        cast = cast_of(self.indexed.show)
        for card in self.page.locator("#groups .card").all():
            faces = self.faces(card)
            if name := next((who for who in faces.values() if who in cast), None):
                self.tick([track for track, who in faces.items() if who != name])
                card.locator("[name=person]").fill(name)
                self.page.keyboard.press("Enter")
                return True
        return False

    def faces(self, holder: Locator) -> dict[str, str]:
        """Those that are listed, with who they are."""
        holder.wait_for(state="attached")
        tracks = holder.locator("[data-play]").evaluate_all("all => all.map(e => e.dataset.play)")
        return {track: who for track in tracks if (who := self.indexed.who([track]))}

    def tick(self, tracks: list[str]) -> None:
        self.ticks += len(tracks)
        for track in tracks:
            self.page.locator(f"input[value={track}]").click()


def naming(data: Path, scratch: Path) -> Table:
    for show, embedder in product([*shows(data), seasons(data)], ("sface", "edgeface")):
        archive = Archive.create(scratch / f"{show.title}-{embedder}.pmla", embedder=embedder)
        archive.index(show.footage)
        with opened(archive.path) as page:
            user, actions = User(page, indexed := Indexed(archive, show)), 0
            while actions < ACTIONS and user.act():
                settle(page)
                actions += 1
        right, wrong = map(percent, indexed.shares(indexed.names(), cast_of(show)))
        row = {
            "Show": f"{show.title}, `{embedder}`",
            "Changes made": actions,
            "Faces ticked": user.ticks,
        }
        yield row | {"Named rightly (%)": right, "Named wrongly (%)": wrong}


def large_archive(path: Path) -> None:
    """Each named person has a card's faces confirmed."""
    made_up.build_archive(path, TRACKS)
    made_up.name_groups(path, PEOPLE)


def answering(archive: Path) -> Table:
    with opened(archive) as page:
        home = page.url.rstrip("/")

        def timed(job: Callable[[], object], until: Callable[[], object] = lambda: None) -> float:
            began = time.perf_counter()
            job()
            until()
            seconds = time.perf_counter() - began
            settle(page)
            return seconds

        def name_a_card() -> float:
            (field := page.locator("#groups [name=person]").first).fill(
                f"New {time.perf_counter()}"
            )
            return timed(partial(field.press, "Enter"), partial(settle, page))

        yes = partial(page.keyboard.press, "y")
        drawn = partial(page.evaluate, "new Promise(requestAnimationFrame)")
        for title, address, job in (
            ("Review: from a key to the next question", "/review", partial(timed, yes, drawn)),
            (
                "Review: until the answer is saved",
                "/review",
                partial(timed, yes, partial(settle, page)),
            ),
            ("People: from Enter to the new guesses", "/", name_a_card),
        ):
            page.goto(home + address)
            yield {
                "Wait": title,
                "Median": f"{1000 * median(job() for _ in range(REPEATS)):.0f} ms",
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/datasets.md describes")
    parser.add_argument("--only", choices=["naming", "speed"])
    parser.add_argument("--write", action="store_true", help="put the tables into the docs")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        if given.only != "speed":
            publish("app-naming", list(naming(given.data, Path(folder))), given.write)
        if given.only != "naming":
            large_archive(path := Path(folder, "large.pmla"))
            publish("app-speed", list(answering(path)), given.write)


if __name__ == "__main__":
    main()
