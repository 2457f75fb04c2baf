import unicodedata

import numpy as np
import pytest

from pml_face import Clip
from pml_face.datasets import load_dataset
from pml_face.datasets.ready_features import read_features
from pml_face.errors import DataError, UnreadableClipError, UsageError
from pml_face.files.table import read_table, write_table
from pml_face.settings import Settings

CLEAN = "path,person,start,end\nv/a.mp4,007,1.5,3723\nv/b.mp4,NA,,\n"


def listing(tmp_path, content):
    (tmp_path / "set.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [
        (e.clip.path, e.person, e.clip.start, e.clip.end)
        for e in load_dataset(tmp_path / "set.csv")
    ]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("1.5", '"1,5"'),
        CLEAN.replace("path,person", " Path ,PERSON"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        "Interviews, 1998,,\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("1.5,3723", "0:01.5,1:02:03"),
        CLEAN.replace("end\n", "end,notes\n").replace("3723", '3723,"two\nlines"'),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, saved):
    wanted = [(tmp_path / "v/a.mp4", "007", 1.5, 3723), (tmp_path / "v/b.mp4", "NA", None, None)]
    assert listing(tmp_path, saved) == wanted


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("NA", ""), "line 3: person is empty"),
        (CLEAN.replace("3723", "1:75:00"), "line 2: end is '1:75:00'"),
        (CLEAN.replace("1.5", "soon"), "line 2: start is 'soon'"),
        (CLEAN.replace("1.5", "1,5"), "line 2: more cells"),
        (CLEAN.replace("3723", '"3,723"'), "line 2: .* ambiguous"),
        (CLEAN.replace("3723", "1"), "line 2: end .* is not after start"),
        (CLEAN.replace("007", '"007'), "line 2: .* closing quote"),
        (CLEAN.replace("start", "strat"), "line 1: .* did you mean 'start'"),
        (CLEAN.replace("person", "who"), "no header names the column person"),
        ("path,person,x,y\na.mp4,A,120,80\n", "line 2: x and y are fractions"),
        (CLEAN.replace("NA", "Zoë").encode("cp1252"), "line 3: not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("path,person\n", "no rows"),
    ],
)
def test_a_doubtful_csv_is_refused_with_its_cause(tmp_path, saved, message):
    with pytest.raises(DataError, match=message):
        listing(tmp_path, saved)


def test_text_cannot_become_a_formula_and_still_reads_back(tmp_path):
    texts = ["=1+1", "+x", "-x", "@x", "'=x", "'plain", "a,b"]
    write_table(tmp_path / "t.csv", ["name", "n"], [[text, -1] for text in texts])
    assert not any(
        line[0] in "=+-@" for line in (tmp_path / "t.csv").read_text("utf-8").splitlines()
    )
    assert [row.text("name") for row in read_table(tmp_path / "t.csv", ["name"])] == texts


def test_a_folder_is_listed_without_its_clutter(tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "Zoë") for form in ("NFC", "NFD"))
    clips = [
        f"{composed}/2.MP4",
        f"{composed}/10.npy",
        f"{decomposed}/3.mov",
        "李/day/1.jpg",
        "李/1.png",
    ]
    clutter = [
        ".DS_Store",
        "notes.txt",
        "李/._1.mp4",
        "李/Thumbs.db",
        "__MACOSX/a/b.mp4",
        "李/2.png",
    ]
    for name in clips + clutter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "李/loop").symlink_to(tmp_path / "李")
    found = sorted((entry.person, entry.clip.path.name) for entry in load_dataset(tmp_path))
    assert found == [(composed, name) for name in ("10.npy", "2.MP4", "3.mov")] + [
        ("李", "day"),
        ("李", "李"),
    ]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones(5), "shape"),
        (np.ones((2, 3, 4)), "shape"),
        (np.ones((0, 4)), "shape"),
        (np.full((2, 3), np.nan), "NaN"),
        (np.full((2, 3), 1e300), "infinity"),
        (np.zeros((2, 3)), "only zeros"),
        (np.array([[{}, {}]]), "objects"),
        (np.array([["a", "b"]]), "not real numbers"),
        (np.ones((1, 40_000), "u1"), "beyond the limit"),
    ],
)
def test_bad_features_are_refused_by_name(tmp_path, array, cause):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(UnreadableClipError, match=f"bad.npy: .*{cause}"):
        read_features(Clip(tmp_path / "bad.npy"))


def test_flags_override_the_file_which_overrides_the_defaults(tmp_path):
    (tmp_path / "c.toml").write_text("\ufefffps = 2\r\ngallery-clips = 4\r\nrank = 3\r\n", "utf-8")
    settings = Settings.resolve(tmp_path / "c.toml", rank=7, fps=None)
    assert (settings.fps, settings.gallery_clips, settings.rank, settings.splits) == (2, 4, 7, 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("embeder = 'hog'", "unknown setting 'embeder'; did you mean 'embedder'"),
        ("fps = 0", "bad value 0 for fps"),
        ("fps = nan", "bad value nan for fps"),
        ("rank = true", "bad value True for rank"),
        ("fps = 2,5", "not valid TOML.*line 1"),
    ],
)
def test_a_bad_config_is_named(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(UsageError, match=f"c.toml: {message}"):
        Settings.resolve(tmp_path / "c.toml")


def test_the_shipped_presets_are_valid(pytestconfig):
    presets = list((pytestconfig.rootpath / "configs").glob("*.toml"))
    assert presets
    assert all(Settings.resolve(preset).embedder != "facenet" for preset in presets)


def test_rows_that_still_have_a_clusters_label_are_nobody(tmp_path, caplog):
    (listing := tmp_path / "faces.csv").write_text(
        "path,person\na,cluster-01\nb,Ada\nc,Cluster-12\n"
    )
    assert [entry.person for entry in load_dataset(listing)] == ["Ada"]
    assert "Left out 2 rows" in caplog.text
    listing.write_text("path,person\na,cluster-01\n")
    with pytest.raises(DataError, match="nobody has a name yet"):
        load_dataset(listing)
