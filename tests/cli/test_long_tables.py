from pml_face.cli import console


def test_a_long_table_is_laid_out_as_a_short_one_is(capsys):
    rows = [
        {"Name": "山田 [b]", "Faces": 12, "Note": "\x1b[2J"},
        {"Name": "A", "Faces": 3, "Note": ""},
    ]
    printed = []
    for repeats in (1, 1000):
        console.show_table(rows * repeats, numeric=["Faces"])
        printed.append(capsys.readouterr().out.splitlines())
    assert len(printed[1]) == 2002
    assert printed[1][:4] == printed[0]
