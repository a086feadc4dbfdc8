import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import gpuvoltex as gv
from gpuvoltex.io import manifests
from tests.volumes import smooth

CLEAN = "path,id,site\nscans/0.npy,007,Zürich\nscans/1.npy,1e5,NA\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "Windows-1252": CLEAN.encode("cp1252"),
    "letter case and spaces": CLEAN.replace("path", " Path").replace(",", " , ").encode(),
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,,\n\n").encode(),
    "a title": f"Cohort; second, final\n\n{CLEAN}".encode(),
    "a sep line": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "quotes": ('"' + CLEAN.replace(",", '", "').replace("\n", '"\n"'))[:-1].encode(),
    "an index column": "".join(
        f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.split())
    ).encode(),
}


def _extract(folder, content, name="m.csv", **settings):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return gv.extract(folder / name, "glcm", **settings)


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_clean_result(scans, tmp_path, way):
    clean = _extract(tmp_path, CLEAN)
    assert clean.iloc[:, :3].to_numpy().tolist() == [line.split(",") for line in CLEAN.split()[1:]]
    assert_frame_equal(_extract(tmp_path, SAVED[way]), clean)


def test_excel(scans, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet()
    for row in (
        ["Cohort"],
        [],
        ["PATH", "id", "site"],
        ["scans/0.npy", 7, "Zürich"],
        ["scans/1.npy", "1e5", "NA"],
    ):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    assert_frame_equal(gv.extract(tmp_path / "m.xlsx", "glcm"), _extract(tmp_path, CLEAN))


def test_cells_choose_the_mask_its_labels_and_the_channel(tmp_path):
    channels, labels = smooth((2, 6, 7, 8)), np.indices((6, 7, 8))[0] // 2 + 1
    (tmp_path / "a, b").mkdir()
    np.save(tmp_path / "a, b" / "v.npy", channels)
    np.save(tmp_path / "l.npy", labels)
    rows = [
        "path;Mask;mask label;channel",
        *(f"a, b\\v.npy;l.npy;{cells}" for cells in ("2.0;1", "1,3;", ";0")),
    ]
    table = _extract(tmp_path, "\n".join(rows), channel=0)
    assert table.mask_label.tolist() == [2, 1, 1, 2, 3]
    assert table.channel.tolist() == ["1", "0", "0", "0", "0"]
    wanted = [(1, 2), (0, (1, 3)), (0, 1), (0, 2), (0, 3)]
    expected = gv.GLCM3D().transform(
        [gv.Volume(channels[c], labels, mask_label=n) for c, n in wanted]
    )
    assert_array_equal(table.iloc[:, -28:], expected)


def test_one_column_may_hold_commas_and_an_empty_path_is_a_failed_row(tmp_path):
    np.save(tmp_path / "a, b.npy", smooth((5, 5, 5)))
    for text in ("path\na, b.npy\n", 'path\n"a, b.npy"\n'):
        assert _extract(tmp_path, text).extraction_status.tolist() == ["ok"]
    with pytest.warns(gv.TextureWarning, match="row 2 of"):
        assert _extract(tmp_path, "id,path\n7,\n").extraction_status.tolist() == [
            "its path is empty"
        ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,id\na,1\n", 'column named "path"'),
        ("path,id,ID\na,1,2\n", 'two columns named "id"'),
        ("path,id\na,1,5\n", 'row 2 has "5" in a column with no name'),
        ('path,id\na,"1\nb,2\nc,3\n', "quotation mark"),
        ('path,id\na,"1\nb,2', "quotation mark"),
        ("path,channel\na,red\n", 'channel in row 2 .* not "red"'),
        ("path,Voxel_Count,glcm_mcc_d1_mean\na,1,2\n", "own column Voxel_Count, glcm_mcc_d1_mean"),
        ("path\n", "no volume"),
    ],
)
def test_an_unclear_manifest_is_refused_before_any_work(tmp_path, computed, text, message):
    with pytest.raises(ValueError, match=message):
        _extract(tmp_path, text)
    assert not computed


def test_the_limit_on_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(manifests, "MAX_INPUTS", 2)
    with pytest.raises(ValueError, match="limit of 2 rows"):
        _extract(tmp_path, "path\na\nb\nc\n")
