"""What the app's pages show besides the archive's usual lists."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pml_face.archive import questions
from pml_face.archive.answers import Change, TrackInfo
from pml_face.archive.listing import Lister
from pml_face.archive.tables import ids, lineage, people, setup
from pml_face.archive.tables.connection import AMONG, among, column
from pml_face.archive.tables.schema import IGNORED, PRESENT, SHOWN

_FACES_ON_A_CARD = 4


class Browser(Lister):
    """One view of the archive serves a whole page, so its parts agree."""

    def history(self, count: int) -> list[Change]:
        """The changes that can be undone, the last first."""
        query = "SELECT summary, 0, id FROM changes ORDER BY id DESC LIMIT ?"
        return [Change(*row) for row in self._db.execute(query, (count,))]

    def revision(self) -> object:
        """What differs after any change to names or faces."""
        return people.last_change(self._db), setup.read(self._db, "era")

    def last_restore(self) -> str:
        return lineage.last_restore(self._db)

    def has_speech(self) -> bool:
        return bool(column(self._db, "SELECT 1 FROM hearings LIMIT 1"))

    def ids_by_name(self) -> dict[str, str]:
        return {name: f"p{number}" for name, number in people.numbers_by_name(self._db).items()}

    def enrolled(self) -> set[str]:
        return {f"p{n}" for n in column(self._db, "SELECT person FROM clips WHERE ended IS NULL")}

    def samples(self, groups: Iterable[str], are_ignored: bool = False) -> dict[str, list[str]]:
        """For each group, the clearest nameless track of each of a few stretches of its time."""
        kind = f"{PRESENT} AND id IN {IGNORED}" if are_ignored else f"person IS NULL AND {SHOWN}"
        stretch = f'ntile({_FACES_ON_A_CARD}) OVER (PARTITION BY "group" ORDER BY id)'
        tracks = f'SELECT *, {stretch} AS stretch FROM tracks WHERE "group" {AMONG} AND {kind}'
        query = (
            f'SELECT "group", id, max(quality) FROM ({tracks}) GROUP BY 1, stretch ORDER BY 3 DESC'
        )
        found = defaultdict(list)
        for group, track, _ in self._db.execute(query, (_numbers(groups, "g"),)):
            found[f"g{group}"].append(f"t{track}")
        return found

    def rejected(self, person: str, limit: int, offset: int) -> list[TrackInfo]:
        """The unconfirmed tracks that the user has said are not this person, the last first."""
        query = (
            "SELECT id FROM labels JOIN tracks ON id = track WHERE labels.person = ? "
            f"AND NOT is_them AND ended IS NULL AND NOT is_confirmed AND {SHOWN} "
            "ORDER BY made DESC, id LIMIT ? OFFSET ?"
        )
        numbers = column(self._db, query, ids.number(person, "p"), limit, offset)
        return self.in_order([f"t{number}" for number in numbers])

    def in_order(self, tracks: Sequence[str]) -> list[TrackInfo]:
        """Those that the archive still shows."""
        query = f"SELECT id FROM tracks WHERE id {AMONG} AND {SHOWN}"
        found = self.tracks_by_id(column(self._db, query, _numbers(tracks, "t")))
        return [found[n] for each in tracks if (n := ids.number(each, "t")) in found]

    def casts(self) -> dict[str, list[str]]:
        """By each video's id, the names in it, the longest seen first."""
        found = defaultdict(list)
        for video, name in self._db.execute(
            "SELECT video, name FROM tracks JOIN current_names USING (person) "
            "GROUP BY video, person ORDER BY total(end - start) DESC, name"
        ):
            found[f"v{video}"].append(name)
        return found

    def review(self, count: int, skipped: Iterable[str] = ()) -> questions.Review:
        return questions.review(self._db, self, count, [ids.number(t, "t") for t in skipped])


def _numbers(given: Iterable[str], kind: ids.Kind) -> str:
    return among(ids.number(each, kind) for each in given)
