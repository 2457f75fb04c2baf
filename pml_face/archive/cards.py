"""Cards, which give people and groups a few faces by which to recognise them."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pml_face.archive import ids
from pml_face.archive.archive import Archive
from pml_face.archive.listing import Lister
from pml_face.archive.results import Person, TrackInfo

#: How many unnamed groups a contact sheet has, unless more are asked for.
GROUPS_ON_A_SHEET = 200
_FACES = 4


@dataclass(frozen=True)
class Card:
    """A person or a group, with some of their tracks and a JPEG of each. The clearest is first."""

    person: Person
    faces: list[tuple[TrackInfo, bytes]]


@dataclass(frozen=True)
class Place:
    """Where to look for a face: a file, the time unless it is a photo, and a side of the frame."""

    video: str
    time: float | None
    side: str


def cards_of(archive: Archive, people: Sequence[Person], are_ignored: bool = False) -> list[Card]:
    """Return a card for each of these people and groups, with faces from all through their time.

    `are_ignored` is for the groups that `Archive.ignored` lists.
    """
    with archive.browsing() as view:
        samples = view.tracks.samples((each.id for each in people if not each.person), are_ignored)
        cards = []
        for each in people:
            others = _spread(view, each) if each.person else samples[each.id]
            chosen = list(dict.fromkeys(filter(None, [each.face, *others])))[:_FACES]
            tracks, thumbnails = _tracks(view, chosen), view.tracks.thumbnails(chosen)
            cards.append(Card(each, [(tracks[t], thumbnails[t]) for t in chosen if t in tracks]))
        return cards


def clearest_places(archive: Archive, people: Sequence[Person]) -> dict[str, Place]:
    """Return where each person or group is seen most clearly, by id, if they have a track."""
    places = {}
    with archive.browsing() as view:
        tracks = _tracks(view, (each.face for each in people if each.face))
        for each in people:
            if track := tracks.get(each.face or ""):
                _, time, (left, _, right, _) = view.tracks.clearest_view(track.track)
                side = ("left", "centre", "right")[bisect((0.4, 0.6), (left + right) / 2)]
                places[each.id] = Place(track.video, None if track.is_photo else time, side)
    return places


def with_largest_groups(people: Sequence[Person], groups: int) -> list[Person]:
    """Return all the named people and the first so many groups, in the given order."""
    kept = set([each.id for each in people if not each.person][:groups])
    return [each for each in people if each.person or each.id in kept]


def _spread(view: Lister, person: Person) -> list[str]:
    offsets = sorted({person.tracks * (2 * at + 1) // (2 * _FACES) for at in range(_FACES)})
    return [each.track for at in offsets for each in view.tracks.of(person.id, None, 1, at)]


def _tracks(view: Lister, tracks: Iterable[str]) -> dict[str, TrackInfo]:
    found = view.tracks.by_id(ids.number(each, "t") for each in tracks)
    return {each.track: each for each in found.values()}
