"""Naming a stream of tracks, so that two faces in one frame never share a name."""

from dataclasses import dataclass, replace

from pml_face.faces import Track
from pml_face.recognizer.model import Model


@dataclass(frozen=True, eq=False)
class NamedTrack:
    """`distance` is to the nearest person, whether or not that gave a name."""

    track: Track
    person: str | None
    distance: float


class Namer:
    """Holds each track back until every track that was on screen with it has closed."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._waiting: list[NamedTrack] = []
        self._rivals: list[NamedTrack] = []

    def add(self, tracks: list[Track]) -> None:
        if not tracks:
            return
        probes = [track.features for track in tracks]
        distances, limits = self._model.index.distances(probes), self._model.thresholds_for(probes)
        for track, row, limit in zip(tracks, distances, limits, strict=True):
            person = self._model.gallery.names[row.argmin()] if row.min() <= limit else None
            guess = NamedTrack(track, person, float(row.min()))
            self._waiting.append(guess)
            self._rivals.append(guess)

    def release(self, settled: float) -> list[NamedTrack]:
        """The final names of the tracks that ended by `settled`, in order of their start."""
        ready = [guess for guess in self._waiting if guess.track.end <= settled]
        self._waiting = [guess for guess in self._waiting if guess.track.end > settled]
        named = [replace(g, person=None) if self._is_outbid(g) else g for g in ready]
        horizon = self.horizon(settled)
        self._rivals = [guess for guess in self._rivals if guess.track.end > horizon]
        return sorted(named, key=lambda each: each.track.start)

    def horizon(self, settled: float) -> float:
        """No track that is yet to be released starts before this."""
        return min([settled, *(guess.track.start for guess in self._waiting)])

    def _is_outbid(self, guess: NamedTrack) -> bool:
        claims = [rival for rival in self._rivals if rival.person == guess.person]
        claims.sort(key=lambda rival: rival.distance)  # stable, so a tie still has one winner
        return any(rival.track.meets(guess.track) for rival in claims[: claims.index(guess)])
