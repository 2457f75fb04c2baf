"""Commands that evaluate accuracy, export features and adapt an embedder."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pml_face.cli import console
from pml_face.cli.options import (
    FeatureFlags,
    Force,
    Json,
    LearningFlags,
    NamingFlags,
    ReadingFlags,
    check_folders,
    check_outputs,
    files_named,
    given,
    require,
)
from pml_face.cli.result_files import ResultFiles
from pml_face.errors import UsageError
from pml_face.names import counted
from pml_face.report import formats
from pml_face.report.run_tables import settings_rows
from pml_face.stores import open_people

if TYPE_CHECKING:
    from pml_face.evaluation import Comparison, Evaluation, FootageEvaluation, PairEvaluation


def evaluate(
    dataset: str | None = None,
    /,
    *,
    methods: str | None = None,
    grid: list[str] | None = None,
    embedders: str | None = None,
    gallery_clips: int | None = None,
    probe_clips: int | None = None,
    splits: int | None = None,
    strangers: float | None = None,
    model: Path | None = None,
    pairs: Path | None = None,
    restricted: bool | None = None,
    truth: Path | None = None,
    replay: Path | None = None,
    by: str | None = None,
    save_splits: Path | None = None,
    load_splits: Path | None = None,
    scores: Path | None = None,
    bob: Path | None = None,
    latex: Path | None = None,
    figures: Path | None = None,
    report: Path | None = None,
    features: FeatureFlags | None = None,
    learning: LearningFlags | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Measure accuracy on random splits, of a model, on a pair list, or in labelled footage.

    Parameters
    ----------
    dataset
        A folder PERSON/CLIP, or a CSV file with the columns path and person. With --truth, a model
        or an archive. With --replay, it is needed only if the data set has moved.
    methods
        Comma-separated (default auto,pml,pm,mean).
    grid
        NAME=VALUE,VALUE: try each value of a setting on the same splits. Give it again for more.
    embedders
        Comma-separated: compare these on the same splits, with paired intervals.
    gallery_clips
        Each person's clips in the gallery (default 3).
    probe_clips
        Each person's most probes (default: all the other clips).
    splits
        How many random splits (default 10).
    strangers
        The share of people to leave out of each gallery, to test the threshold.
    model
        Test this model, with every clip as a probe.
    pairs
        Measure verification on this CSV file with the columns first, second, same and fold.
    restricted
        With --pairs, fit on the other folds' pairs alone, and use no names.
    replay
        Repeat the run whose --json output is in this file, and say what differs.
    truth
        Score naming in footage against this CSV file, with the columns video, time, person, left,
        top, right and bottom.
    by
        Also give the rates for each value of this column of the CSV file, with intervals.
    save_splits
        Write the splits to this CSV file.
    load_splits
        Use the splits in this CSV file.
    scores
        Write every distance to this CSV file.
    bob
        Write each method's scores into this folder, for bob.measure.
    latex
        Write the table to this LaTeX file.
    figures
        Write CMC, ROC, DET, FNIR against FPIR, convergence and sweeps into this folder, as PDF.
    report
        Write an HTML report to this file.
    """
    from pml_face import evaluation
    from pml_face.evaluation.grid import parse_grid
    from pml_face.evaluation.splits import SPLITS

    drawing: dict[str, Any] = dict(
        gallery_clips=gallery_clips, probe_clips=probe_clips, splits=splits, strangers=strangers
    )
    files: dict[str, Any] = dict(save_splits=save_splits, load_splits=load_splits)
    outputs = ResultFiles(scores=scores, bob=bob, latex=latex, figures=figures, report=report)
    single = dict(model=model, pairs=pairs, grid=grid) | asdict(outputs)
    fitting = given(features, learning) | {"methods": methods, "grid": grid}
    if restricted and not (pairs or replay):
        raise UsageError("--restricted has no meaning without --pairs")
    _refuse("--model", model, drawing | files | fitting | {"seed": None, "config": None})
    _refuse("--pairs", pairs, drawing | files)
    _refuse("--load-splits", load_splits, drawing)
    _refuse("--embedders", embedders, files | single | {"embedder": features and features.embedder})
    recorded = dict(embedders=embedders, truth=truth, by=by, restricted=restricted)
    _refuse("--replay", replay, drawing | fitting | recorded | {"save_splits": save_splits})
    if dataset is None and replay is None:
        raise UsageError("give a data set to evaluate, or --replay")
    if truth:
        fixed: dict[str, Any] = given(features, learning) | drawing | files | single
        naming = NamingFlags(**{key: fixed.pop(key, None) for key in ("false_alarm", "min_face")})
        _refuse("--truth", truth, fixed | {"methods": methods, "embedders": embedders})
        recognizer = open_people(Path(dataset or ""), **given(naming, reading))
        _show_footage(evaluation.evaluate_footage(recognizer, truth, by=by), json)
        return
    swept = parse_grid(grid or [])
    inputs = [dataset, model, pairs, load_splits, replay, *files_named(features, reading)]
    check_outputs([(save_splits, SPLITS), *outputs.planned(swept)], inputs, force)

    options: dict[str, Any] = given(features, learning, reading) | drawing
    options |= {"methods": methods, "by": by}
    result: Evaluation | PairEvaluation | Comparison
    repeated = None
    if replay or dataset is None:
        moved = dict(model=model, pairs=pairs, load_splits=load_splits)
        repeated = evaluation.replay(replay or "", dataset, **moved, **given(reading))
        result = repeated.result
    elif embedders:
        result = evaluation.compare(dataset, embedders.replace(",", " ").split(), **options)
    elif pairs:
        options |= {"restricted": bool(restricted), "grid": swept}
        result = evaluation.evaluate_pairs(dataset, pairs, model=model, **options)
    else:
        options |= files | {"force": force, "grid": swept}
        result = evaluation.evaluate(dataset, model=model, **options)
    if json:
        console.show_json((repeated or result).to_json())
    elif isinstance(result, evaluation.Comparison):
        _show_comparison(result)
    else:
        _summarise(result)
        console.say(formats.legend(result), "dim")
    if repeated:
        for difference in repeated.differences:
            console.warn(difference)
        console.remark(
            f"The replay gave {'the same' if repeated.same_figures else 'other'} figures"
        )
    if isinstance(result, evaluation.Comparison):
        _refuse("a comparison of embedders", result, asdict(outputs))
    else:
        outputs.write(result, force)


def extract(
    dataset: str,
    /,
    *,
    out: Path | None = None,
    features: FeatureFlags | None = None,
    reading: ReadingFlags | None = None,
    force: Force = False,
    json: Json = False,
) -> int:
    """Fill the feature cache, and optionally export the features.

    Parameters
    ----------
    dataset
        A folder PERSON/CLIP, or a CSV file with the columns path and person.
    out
        Write PERSON/CLIP.npy into this folder, which is then a data set itself.
    """
    from pml_face.extraction import export

    check_folders(out)
    done = export.extract(dataset, out, force=force, **given(features, reading))
    counts = {"clips": len(done.examples), "extracted": done.extracted, "cached": done.cached}
    if json:
        skipped = [error.to_json() for error in done.skipped]
        console.show_json(
            counts | {"device": done.device, "skipped": skipped, "out": out and str(out)}
        )
    else:
        sources = f"{done.extracted} extracted, {done.cached} cached, {len(done.skipped)} skipped"
        place = f", written to {out}" if out else ""
        console.say(f"Features of {counted(len(done.examples), 'clip')}{place} ({sources})")
    return 1 if done.skipped else 0


def adapt(
    *videos: str,
    out: Path,
    steps: int | None = None,
    batch_size: int | None = None,
    blocks: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    config: Path | None = None,
    reading: ReadingFlags | None = None,
    json: Json = False,
) -> None:
    """Train DINOv2 further on your own unlabelled footage. Run it again to resume.

    Parameters
    ----------
    videos
        Videos, folders or a data set. No names are used.
    out
        The folder to write, for --embedder dinov2 --weights DIR.
    steps
        How many steps to train (default 300).
    batch_size
        Tracks in each step (default 16).
    blocks
        How many of the last transformer blocks learn (default 4).
    learning_rate
        Of those blocks (default 0.0001).
    seed
        Seeds all random choices (default 0).
    config
        A TOML file of settings, which flags override.
    """
    require(videos, "video, folder or data set")
    check_folders(out)
    from pml_face import adapt

    plan = dict(steps=steps, batch_size=batch_size, blocks=blocks, learning_rate=learning_rate)
    done = adapt.adapt(videos, out, config, seed=seed, **plan, **given(reading))
    if json:
        console.show_json(done)
    else:
        console.say(
            f"Adapted on {counted(done.tracks, 'track')} in {counted(len(done.history), 'step')}"
        )
        console.say(f"Use it with: --embedder dinov2 --weights {shlex.quote(done.folder)}")


def _summarise(result: "Evaluation | PairEvaluation") -> None:
    rows = formats.summary_rows(result)
    console.say(formats.protocol_sentence(result.protocol))
    console.show_table(rows, numeric=list(rows[0])[1:])
    leads = [each for each in getattr(result, "differences", ()) if each.first == rows[0]["Method"]]
    tables = list(map(formats.lead_row, leads)), formats.subgroup_rows(result)
    for table in filter(None, [*tables, settings_rows(result)]):
        console.say()
        console.show_table(table, numeric=["Lead", "People", "Fit (s)", "Query (ms)"])


def _show_footage(result: "FootageEvaluation", json: bool) -> None:
    if json:
        console.show_json(result)
        return
    console.say(f"{counted(result.faces, 'listed face')} in {counted(result.videos, 'video')}.")
    for name, rate in result.rates.items():
        low, high = map(formats.percent, rate.interval)
        console.say(
            f"{name.replace('_', ' ').capitalize()}: {formats.percent(rate.value)}% ({low}–{high})"
        )
    for heading, rates in (("Person", result.per_person), ("Subgroup", result.subgroups)):
        if rows := formats.rate_rows(rates, heading):
            console.say()
            console.show_table(
                {k: v for k, v in row.items() if (k, heading) != ("People", "Person")}
                for row in rows
            )
    console.say("Percent of the listed faces; brackets hold 95% intervals.", "dim")


def _show_comparison(comparison: "Comparison") -> None:
    for result in comparison.evaluations.values():
        _summarise(result)
        console.say()
    console.show_table(map(formats.difference_row, comparison.differences), numeric=["Lead"])
    console.say(formats.legend(result, has_leads=True), "dim")


def _refuse(flag: str, value: object, others: dict[str, object]) -> None:
    """Raise `UsageError` if `flag` is given with another flag that it would make meaningless."""
    for name, other in others.items():
        if value is not None and other is not None:
            raise UsageError(f"--{name.replace('_', '-')} has no meaning with {flag}")
