"""The files of an evaluation that go into a paper, or to another program."""

import csv
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from pml_face.evaluation import evaluate
from pml_face.report.figures import write_figures
from pml_face.report.latex import write_latex
from tests.support.features import synthetic, write_npy

AWKWARD = r"[_50%] & $\bad{^~#<"


@pytest.fixture(scope="module")
def result():
    methods = {"pml-paper": "pml-paper", AWKWARD: "mean", "PML-paper": "pm"}
    return evaluate(synthetic(people=12, clips=6, nuisance=1.5), methods=methods, splits=3)


def reference_rates(is_genuine, scores):
    false_accepts, true_accepts, _ = roc_curve(is_genuine, scores, drop_intermediate=False)
    at = np.abs(false_accepts + true_accepts - 1).argmin()
    return (false_accepts[at] + 1 - true_accepts[at]) / 2, roc_auc_score(is_genuine, scores)


def test_both_kinds_of_score_file_give_the_published_eer_and_auc(result, tmp_path):
    result.write_scores(tmp_path / "scores.csv")
    with (tmp_path / "scores.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    files = result.write_bob(tmp_path / "bob")
    assert len({path.name.lower() for path in files}) == 3
    for (name, figures), path in zip(result.methods.items(), files, strict=True):
        own = [(int(row["genuine"]), float(row["score"])) for row in rows if row["method"] == name]
        for labels, scores in (np.transpose(own), np.loadtxt(path).T):
            wanted = pytest.approx((figures.eer, figures.auc), abs=0.005)
            assert reference_rates(labels == 1, scores) == wanted


def test_the_table_has_the_figures_with_the_best_in_bold(result, tmp_path):
    write_latex(result, tmp_path / "table.tex")
    text = (tmp_path / "table.tex").read_text()
    best = max(result.methods.values(), key=lambda each: each.rank1)
    assert rf"\textbf{{{100 * best.rank1:.1f}}} $\pm$ {100 * best.rank1_std:.1f}" in text
    assert r"{[}\_50\%] \& \$\textbackslash{}bad\{" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("source", ["table.tex", "paper.tex"])
def test_the_table_compiles_alone_and_in_a_paper(result, tmp_path, source):
    write_latex(result, tmp_path / "table.tex")
    paper = r"\documentclass{article}\begin{document}\input{table}\typeout{went on}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", source]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ("went on" in done.stdout) == (source == "paper.tex")


def test_figures_are_pdf_files_without_type_3_fonts_and_the_same_each_time(result, tmp_path):
    first, second = (write_figures(result, tmp_path / name) for name in "ab")
    assert [path.stem for path in first] == ["cmc", "roc", "det", "fnir-fpir", "convergence"]
    for one, other in zip(first, second, strict=True):
        assert one.read_bytes() == other.read_bytes()
        assert one.read_bytes().startswith(b"%PDF")
        assert b"/Type3" not in one.read_bytes()


@pytest.mark.parametrize(
    ("flag", "given", "mine"),
    [("--latex", "t.tex", "t.tex"), ("--figures", ".", "det.pdf"), ("--bob", ".", "mean.scores")],
)
def test_a_file_of_the_users_is_kept_and_no_work_is_wasted(cli, tmp_path, flag, given, mine):
    people = write_npy(synthetic(), tmp_path / "set")
    (tmp_path / mine).write_text("mine")
    command = ["evaluate", people, "--methods", "mean", flag, tmp_path / given]
    assert (outcome := cli(*command)).fails(2, mine, "--force")
    assert (outcome.out, (tmp_path / mine).read_text()) == ("", "mine")
    assert cli(*command, "--force").status == cli(*command).status == 0
