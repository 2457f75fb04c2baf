"""The `Model` and its parts: feature provenance, training settings, gallery and fit."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from pml_face.extraction import Extractor
from pml_face.faces.custom_networks import CustomEmbedder
from pml_face.faces.embedders import EMBEDDERS
from pml_face.identity import Calibration, Gallery, Identifier, Policy, Rule
from pml_face.identity.strangers import StrangerRule
from pml_face.metric import Matcher
from pml_face.networks.calibrations import shipped
from pml_face.people.results import ModelInfo
from pml_face.settings import Extraction, Overrides, Reading, Training

FORMAT_VERSION = 5
_BY_PROBABILITY = "met by the same-person probability, so each clip has its own threshold"


@dataclass(frozen=True)
class Provenance:
    """A record of how features were extracted: the settings, and the weights' paths and hashes."""

    settings: Extraction
    weights: dict[str, str]
    fingerprints: dict[str, str]
    #: Whether the gallery was read as face crops. Format 1 does not say.
    cropped: bool = False
    #: Formats 1 to 3 have none.
    calibration: Calibration | None = None

    @classmethod
    def of(cls, extractor: Extractor, cropped: bool = False) -> "Provenance":
        made = extractor.settings, extractor.weights, extractor.fingerprints
        return cls(*made, cropped, extractor.encoder.calibration)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Provenance":
        known = record.get("calibration") and Calibration.from_json(record["calibration"])
        made = Extraction(**record["settings"]), record["weights"], record["fingerprints"]
        return cls(*made, record.get("cropped", False), known)

    def extractor(self, reading: Reading, min_face: int | None = None) -> Extractor:
        """Return an extractor that reproduces these features, or overrides `min_face`."""
        settings = self.settings.model_copy(update={"min_face": min_face or self.settings.min_face})
        return Extractor(settings, reading, self.weights, self.fingerprints)

    def to_json(self) -> dict[str, Any]:
        known = self.calibration and self.calibration.to_json()
        return vars(self) | {"settings": self.settings.model_dump(), "calibration": known}


def calibration_of(source: Provenance | None) -> Calibration:
    """Return the stored calibration, or else the best one available without loading a network."""
    if source is None:
        return CustomEmbedder.assumed
    names = source.settings.embedder.split("+")
    own = None if names == ["onnx"] else shipped(source.fingerprints.get(source.settings.embedder))
    if source.calibration:
        return replace(source.calibration, fitted=own.fitted if own else None)
    assumed = [EMBEDDERS.get(name, CustomEmbedder).assumed for name in names]
    return own or Calibration.joined(assumed)


@dataclass(frozen=True)
class Fit:
    """The result of training. See `pml_face.metric.matcher.FitResult` for `chosen` and `costs`."""

    matcher: Matcher
    chosen: dict[str, Any]
    costs: tuple[tuple[float, ...], ...]
    thresholds: Rule

    @property
    def knows_strangers(self) -> bool:
        """Whether impostor distances are known, from the calibration or a large enough gallery."""
        return isinstance(self.thresholds, StrangerRule) or self.thresholds.is_measured


@dataclass(frozen=True)
class Model:
    """A trained model with its gallery. `source` is None if its features were precomputed."""

    source: Provenance | None
    training: Training
    gallery: Gallery
    fit: Fit
    #: The format of the file that it was loaded from, until it is saved again.
    format_version: int = FORMAT_VERSION
    #: Whether it was edited after training, so that training again would not reproduce it.
    is_edited: bool = False

    def identifier(self, overrides: Overrides) -> Identifier:
        """Return an identifier for this gallery and fit, with one run's overrides applied."""
        policy = Policy(self.training.false_alarm, uses_views=self.training.views_used > 0)
        known = self.gallery, self.fit.matcher, self.fit.thresholds
        return Identifier(*known, calibration_of(self.source), policy).overridden(overrides)

    def info(self) -> ModelInfo:
        source, thresholds, members = self.source, self.fit.thresholds, self.gallery.members
        has_probability = self.identifier(Overrides()).has_probability
        return ModelInfo(
            format_version=self.format_version,
            method=self.training.method,
            chosen=dict(self.fit.chosen),
            embedder=source.settings.embedder if source else None,
            extraction=source.settings.model_dump() if source else None,
            weights=dict(source.fingerprints) if source else {},
            feature_dim=self.gallery.dim,
            people=dict(sorted(Counter(member.person for member in members).items())),
            clips=len(members),
            enrolled_since_fit=sum(not member.is_fitted for member in members),
            seed=self.training.seed,
            threshold=thresholds.typical(len(self.gallery.names), self.training.false_alarm),
            false_alarm=self.training.false_alarm,
            false_alarm_measured=thresholds.is_measured,
            threshold_basis=_BY_PROBABILITY if has_probability else thresholds.basis,
            cropped=bool(source and source.cropped),
            views=sum(len(m.clip.views) for m in members if m.clip.views is not None),
        )
