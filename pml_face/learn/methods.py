"""The registry of methods by name, and the way from settings to an estimator and back."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from pml_face.errors import UsageError
from pml_face.learn.auto import AutoPML
from pml_face.learn.base import SETTING_NAMES, ClipClassifier
from pml_face.learn.gda import GDA, PMLGDA
from pml_face.learn.mean_baselines import LDAMean, NearestMean
from pml_face.learn.paper import NearestSubspace, PaperPML
from pml_face.learn.pml import PML
from pml_face.learn.rivals import AHISD, CDL, CHISD, DCC, MSM
from pml_face.learn.transport import NearestEMD, NearestSinkhorn
from pml_face.settings import Parameters, Training, not_one_of

log = logging.getLogger(__name__)

#: Stands for the method in the settings of an estimator that is not in `METHODS`.
OWN = "own"
METHODS: dict[str, type[ClipClassifier]] = {
    "auto": AutoPML,
    "pml": PML,
    "pml-paper": PaperPML,
    "pm": NearestSubspace,
    "gda": GDA,
    "pml-gda": PMLGDA,
    "mean": NearestMean,
    "lda-mean": LDAMean,
    "emd": NearestEMD,
    "sinkhorn": NearestSinkhorn,
    "msm": MSM,
    "dcc": DCC,
    "ahisd": AHISD,
    "chisd": CHISD,
    "cdl": CDL,
}


def make_estimator(settings: Training) -> ClipClassifier:
    """Return the method's unfitted estimator, with those settings that are parameters of it."""
    if settings.method not in METHODS:
        raise UsageError(not_one_of("method", settings.method, list(METHODS)))
    estimator = METHODS[settings.method]()
    given = {key: getattr(settings, SETTING_NAMES.get(key, key)) for key in estimator.get_params()}
    estimator.set_params(**{key: value for key, value in given.items() if value is not None})
    return estimator


def settings_of(estimator: object) -> dict[str, Any] | None:
    """Return the settings from which `make_estimator` makes this estimator, if there are any."""
    method = next((name for name, kind in METHODS.items() if type(estimator) is kind), None)
    if method is None:
        return None
    assert isinstance(estimator, ClipClassifier)
    return {"method": method} | estimator.changed_parameters()


def with_estimator_as_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with any estimator that is given as `method` spelled out as settings."""
    if isinstance(method := options.get("method"), str | None):
        return options
    if (own := settings_of(method)) is None:
        raise UsageError(f"a model can hold the methods of pml_face.learn, but not {method!r}")
    return own | {key: v for key, v in options.items() if key != "method" and v is not None}


def uses(settings: Training, name: str) -> bool:
    """Return whether a setting has an effect on its method, given the other settings."""
    if name == "views":
        return settings.method == "auto"
    return name not in Parameters.model_fields or name in make_estimator(settings).parameters()


def check_used(
    methods: Collection[Training], typed: Mapping[str, Any], from_file: Collection[str] = ()
) -> None:
    """Raise `UsageError` for an unknown method, or for a typed setting that none of them uses.

    One that is only `from_file` draws a warning, as a file may serve several methods.
    """
    for each in methods:
        make_estimator(each)
    for name in Training.model_fields:
        is_typed = typed.get(name) is not None and (name, typed[name]) != ("views", 0)
        is_filed = name in from_file and name in Parameters.model_fields
        if (is_typed or is_filed) and not any(uses(each, name) for each in methods):
            titles = ", ".join(dict.fromkeys(map(_title, methods)))
            message = f"{name} has no effect on {titles or 'an estimator or a trained model'}"
            if is_typed:
                raise UsageError(message)
            log.warning("The setting %s", message)


def _title(settings: Training) -> str:
    """Return the method's name, with any setting that turns a part of its descent off."""
    own = make_estimator(settings).parameters()
    switches = [
        each for each in (("cost", "paper"), ("cost", "none"), ("rounds", 0)) if each in own.items()
    ]
    return settings.method + "".join(f" with {name}={value}" for name, value in switches)
