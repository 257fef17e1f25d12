import numpy as np
import pytest

import reidlib

CLEAN = """split,id,camera,file
query,7,1,a.jpg
query,Zoë,2,b.jpg
gallery,7,2,c.jpg
gallery,Zoë,1,d.jpg
gallery,-1,1,e.jpg
"""


@pytest.fixture
def folder(tmp_path):
    def write(text, encoding="utf-8"):
        np.save(tmp_path / "features.npy", np.eye(5))
        (tmp_path / "images.csv").write_bytes(text.encode(encoding))
        return tmp_path

    return write


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


VARIANTS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Run 3, split by id;;\nsep=;\n" + CLEAN.replace(",", ";"),
    "extra columns": each_line(lambda line: f',{line},"a note, with a comma",'),
    "reordered": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "quoted": each_line(lambda line: ", ".join(f'"{cell}"' for cell in line.split(","))),
    "case and spaces": CLEAN.replace("split,id,camera", "Split,PID,Cam ID")
    .replace("query", "Query")
    .replace(",", " , "),
    "zeros": CLEAN.replace(",7,", ",007,"),
    "floats": CLEAN.replace("query,7,1", "query,7.0,1.0").replace("-1,", "-1.0,"),
    "wide digits": CLEAN.replace("query,7", "query,\uff17"),
    "decimal commas": CLEAN.replace(",", ";").replace(";7;", ";7,0;"),
    "savetxt": CLEAN.replace(",7,", ",7.000000000000000000e+00,"),
    "decomposed": CLEAN.replace("query,Zoë", "query,Zoe\u0308"),
    "header again": CLEAN.replace("gallery,7", "split,id,camera,file\ngallery,7"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_read_alike(folder, variant):
    data = reidlib.load(folder(VARIANTS[variant]))
    assert (data.query.ids.tolist(), data.gallery.ids.tolist()) == (["7", "Zoë"], ["7", "Zoë", "-1"])
    assert (data.query.cameras.tolist(), data.gallery.cameras.tolist()) == ([1, 2], [2, 1, 1])
    assert data.gallery.files.tolist() == ["c.jpg", "d.jpg", "e.jpg"]
    assert data.train is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("file", "pid"), "the columns 'id' and 'pid' could each be the id"),
        (CLEAN.replace("split", "part"), "a header with the columns split and id"),
        (CLEAN.replace("gallery,7", "test,7"), "line 4 has split 'test'"),
        (CLEAN.replace("gallery,7", "gallery,"), "line 4 has no id"),
        (CLEAN.replace("7,2", "7,"), "line 4 has no camera"),
        (CLEAN.replace("c.jpg", "c,d.jpg"), "line 4 has more cells"),
        (CLEAN.replace("c.jpg", '"c.jpg'), "is a quote left open"),
        (CLEAN.replace(",7,", ",1.23457E+11,"), "1.23457E+11 has lost digits"),
        (CLEAN + "train,3,1,f.jpg\n", "it has 5 rows, but images.csv has 6"),
        (CLEAN.replace("query", "train"), "images.csv: no row has the split 'query'"),
    ],
)
def test_faults_are_named(folder, refusal, text, message):
    assert message in refusal("evaluate", folder(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_refused_with_the_fix(folder, refusal, encoding):
    assert "CSV UTF-8" in refusal("evaluate", folder(CLEAN, encoding))


def test_leading_zeros_draw_a_warning(folder):
    with pytest.warns(reidlib.InputWarning, match="'007' and '7' are both read as the number 7"):
        reidlib.load(folder(CLEAN.replace("query,7", "query,007")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("query,Zoë", "query,zoë"), "differ only in letter case"),
        (CLEAN.replace("camera", "view"), "'view' seems to hold them"),
    ],
)
def test_doubtful_readings_stop(folder, text, message):
    with pytest.raises(reidlib.InputError, match=message):
        reidlib.load(folder(text))
