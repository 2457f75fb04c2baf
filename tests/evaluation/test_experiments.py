"""Grids, the record of a run, and replays."""

import json
import shlex
import tomllib

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from pml_face import Recognizer
from pml_face.errors import DataError, UsageError
from pml_face.evaluation import compare, evaluate, replay
from pml_face.learn import PML, NearestMean
from tests.support.features import synthetic, write_npy
from tests.support.manual import ROOT, code_blocks


@pytest.fixture
def people(tmp_path):
    return write_npy(synthetic(clips=6), tmp_path / "set")


def saved(result, folder, encoding="utf-8", **changes):
    record = result.to_json()
    text = json.dumps(record | {"run": record["run"] | changes})
    (path := folder / "result.json").write_text(text, encoding)
    return path


def test_each_cell_of_a_grid_equals_a_run_with_its_settings(people):
    grid = {"rank": [2, 4], "gallery_clips": ["1", "3"]}
    swept = evaluate(people, methods="pm,mean", splits=2, grid=grid).methods
    assert list(swept) == [
        *(f"pm rank={rank} gallery_clips={clips}" for rank in (2, 4) for clips in (1, 3)),
        *(f"mean gallery_clips={clips}" for clips in (1, 3)),
    ]
    alone = evaluate(people, methods="pm", splits=2, rank=4, gallery_clips=1).methods["pm"]
    assert swept["pm rank=4 gallery_clips=1"].cmc == alone.cmc
    assert swept["pm rank=2 gallery_clips=3"].cmc != alone.cmc


def test_a_grid_leaves_out_cells_that_would_be_the_same(people):
    grid = {"cost": ["none", "paper"], "alpha": [0.1, 1, 1.0]}
    titles = list(evaluate(people, methods="pml", splits=1, grid=grid).methods)
    assert titles == ["pml cost=none", "pml cost=paper alpha=0.1", "pml cost=paper alpha=1.0"]


def test_embedders_can_be_swept_drawn_and_replayed(demo, cli, tmp_path):
    flags = ["--methods", "auto,mean", "--gallery-clips", 1, "--splits", 1, "--json"]
    grid = ["--grid", "embedder=hog,pixels", "--grid", "views=0,2"]
    outcome = cli("evaluate", demo.people, *flags, *grid, "--report", tmp_path / "r.html")
    used = [each["settings"] for each in outcome.json["methods"].values()]
    assert [(each["embedder"], each.get("views")) for each in used] == [
        *((name, views) for name in ("hog", "pixels") for views in (None, 2)),
        *((name, None) for name in ("hog", "pixels")),
    ]
    assert "Accuracy against embedder" in (tmp_path / "r.html").read_text("utf-8")
    (tmp_path / "result.json").write_text(outcome.out)
    assert replay(tmp_path / "result.json").differences == ()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--grid rank", "not NAME=VALUE,VALUE"),
        ("--grid rnk=1,2", "did you mean 'rank'"),
        ("--grid rank=1,two", "bad value 'two' for rank"),
        ("--grid splits=1,2", "cannot sweep splits"),
        ("--grid rank=1,2 --rank 3", "not both"),
        ("--grid method=pm,nope", "unknown method 'nope'"),
        ("--grid alpha=1,2 --methods pm,mean", "alpha has no effect on pm, mean"),
        ("--grid rank=1,2,3,4,5,6,7,8,9,10,11 --grid dim=2,3,4,5,6,7,8,9,10,11", "limit is 100"),
        ("--methods pm,mean --cg-steps 3", "cg_steps has no effect on pm, mean"),
        ("--methods pml --cost none --alpha 1", "alpha has no effect on pml with cost=none"),
        ("--methods pml --views 4", "views has no effect on pml"),
        ("--cost true", "'distance', 'paper' or 'none'"),
        ("--false-alarm 0.1", "no effect without --strangers"),
        ("--restricted", "without --pairs"),
        ("--replay r.json --rank 3", "--rank has no meaning with --replay"),
    ],
)
def test_a_wrong_or_idle_setting_is_refused_before_any_clip_is_read(cli, flags, message):
    assert cli("evaluate", "no-such-folder", *flags.split()).fails(2, message)


def test_a_setting_of_another_job_is_refused_but_a_file_may_hold_it(people, tmp_path, caplog):
    with pytest.raises(UsageError, match="steps is a setting for adapt"):
        evaluate(people, steps=3)
    (config := tmp_path / "c.toml").write_text("steps = 3\nalpha = 1")
    evaluate(people, config=config, methods="mean", splits=1)
    assert "alpha has no effect on mean" in caplog.text


def test_a_result_has_the_settings_that_really_ran(people):
    result = evaluate(people, methods="pml-paper,mean", rank=15, cg_steps=2, splits=2).to_json()
    wanted = dict(method="pml-paper", rank=6, dim=40, alpha=0.2, rounds=3, cg_steps=2)
    assert result["methods"]["pml-paper"]["settings"] == wanted
    assert result["methods"]["mean"]["settings"] == {"method": "mean"}
    assert "rank 15 ran as 6" in result["protocol"]["notes"][0]
    assert result["run"]["settings"]["rank"] == 15
    assert result["run"]["libraries"]["numpy"] == np.__version__
    assert result["timing"].keys() == result["methods"].keys()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_replay_gives_the_same_figures_also_from_a_moved_data_set(people, tmp_path, encoding):
    methods = {"ours": "auto", "narrow": PML(dim=10, steps=2, random_state=5)}
    result = evaluate(people, methods=methods, splits=2, seed=7, strangers=0.3, false_alarm=0.1)
    again = replay(saved(result, tmp_path, encoding), people.rename(tmp_path / "moved"))
    assert (again.same_figures, again.differences) == (True, ())
    assert again.result.methods == result.methods


def test_a_replay_says_what_differs(people, tmp_path):
    path = saved(evaluate(people, methods="mean", splits=2), tmp_path, version="0.0.1")
    (people / "p00/0.npy").rename(people / "p00/9.npy")
    np.save(people / "p01/1.npy", np.load(people / "p02/1.npy"))
    again = replay(path)
    assert not again.same_figures
    assert again.differences[0].startswith("pml-face was 0.0.1")
    assert again.differences[1:4] == (
        "Clips that are gone (1): p00/0.npy",
        "Clips that are new (1): p00/9.npy",
        "Clips that have another content or label (1): p01/1.npy",
    )
    assert again.differences[4].startswith("mean: rank1 was")


def test_a_replay_notices_another_model_in_the_same_file(people, tmp_path):
    Recognizer.train(people, method="pm").save(model := tmp_path / "m.pml")
    path = saved(evaluate(people, model=model), tmp_path)
    assert replay(path).differences == ()
    Recognizer.train(people, method="mean").save(model)
    assert replay(path).differences[0] == f"The content of {model} has changed"


def test_a_comparison_of_embedders_replays(demo, tmp_path):
    result = compare(demo.people, ["hog", "pixels"], methods="mean", gallery_clips=1, splits=1)
    again = replay(saved(result, tmp_path))
    assert (again.same_figures, again.differences) == (True, ())


def test_a_file_does_not_choose_where_a_replay_runs(people, tmp_path):
    result = evaluate(people, methods="mean", splits=1)
    unusable = result.run["settings"] | {"device": "no such device", "scheduler": 0}
    assert replay(saved(result, tmp_path, settings=unusable)).same_figures


def test_what_cannot_be_replayed_is_named(people, tmp_path):
    result = evaluate(people, methods={"mine": make_pipeline(NearestMean())}, splits=1)
    with pytest.raises(DataError, match=r"Python objects.*method mine"):
        replay(saved(result, tmp_path))
    with pytest.raises(DataError, match=r"run\.clips is missing or damaged"):
        replay(saved(result, tmp_path, clips=3))
    for text, message in [("{", "not JSON"), ("[1]", "no run"), ('{"methods": {}}', "no run")]:
        (tmp_path / "other.json").write_text(text)
        with pytest.raises(DataError, match=message):
            replay(tmp_path / "other.json")


def test_the_guide_works_as_typed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_npy(synthetic(clips=5, dim=16), tmp_path / "people")
    for block in (text for kind, text in code_blocks(ROOT / "docs/study.md") if kind == "sh"):
        command, _, target = block.partition(" > ")
        outcome = cli(*shlex.split(command)[1:])
        assert outcome.status == 0, outcome.err
        if target:
            (tmp_path / target.strip()).write_text(outcome.out)
    assert "the same figures" in outcome.err
    for name in ("sweep.html", "table.tex", "figures/cmc.pdf", "scores/cdl.scores"):
        assert (tmp_path / name).exists()


def test_the_citation_is_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
