"""The tables that say what an evaluation ran, for the terminal and for its report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pml_face.evaluation import Evaluation, PairEvaluation


def settings_rows(evaluation: "Evaluation | PairEvaluation") -> list[dict[str, str]]:
    """Return each method's times, and every value that its fits had for each setting."""
    rows = []
    for name, result in evaluation.methods.items():
        fits = getattr(result, "settings_by_split", None) or getattr(result, "settings_by_fold", ())
        values = {
            key: dict.fromkeys(str(each[key]) for each in [result.settings, *fits] if key in each)
            for key in result.settings
            if key != "method"
        }
        timing = evaluation.timing[name]
        rows.append(
            {
                "Method": name,
                "Fit (s)": f"{timing.fit_seconds:.2f}",
                "Query (ms)": f"{1000 * timing.query_seconds:.2f}",
                "Settings": ", ".join(f"{key} {' or '.join(own)}" for key, own in values.items()),
            }
        )
    return rows


def run_facts(run: Mapping[str, Any]) -> dict[str, str]:
    """Return the software, the seed and the checksums of a run, by their titles."""
    if not run:
        return {}
    libraries = (f"{name} {version}" for name, version in run["libraries"].items() if version)
    settings = (
        f"{name} {value}" for name, value in run["settings"].items() if value not in (None, [])
    )
    return {
        "pml-face": run["version"],
        "Libraries": ", ".join(libraries),
        "Settings": ", ".join(settings),
        "Digest of the data": run["data_digest"],
        **{f"SHA-256 of {name}'s weights": digest for name, digest in run["weights"].items()},
    }
