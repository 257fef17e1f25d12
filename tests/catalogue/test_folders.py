import numpy as np
import pytest
from scipy.io import savemat

import reidlib
from reidlib.catalogue.folders import census, list_photos
from reidlib.catalogue.photos import PhotoFolder
from reidlib.checks.labels import as_labels


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def listed(folder, protocol=None, **choices):
    photos = list_photos(folder, protocol, **choices)
    cameras = as_labels(photos.cameras, "cameras") if "cameras" in photos else [None] * len(photos)
    return list(zip(photos.split, as_labels(photos.ids, "ids"), cameras, strict=True))


def test_market1501_inside_its_archives_folder(tmp_path):
    gallery = [
        "-1_c1s1_000401_03.jpg",
        "0000_c2s1_0_01.JPG",
        "0810_c4s4_037210_01.jpg.jpg",
        "Thumbs.db",
        "._0810_c1.jpg",
    ]
    touch(tmp_path / "Market-1501-v15.09.15", "query/0810_c1s1_0_00.jpg", *(f"bounding_box_test/{n}" for n in gallery))
    assert listed(tmp_path) == [("query", 810, 1), ("gallery", -1, 1), ("gallery", 0, 2), ("gallery", 810, 4)]
    assert listed(tmp_path, benchmark="market1501") == listed(tmp_path)
    assert list_photos(tmp_path).files[0] == "Market-1501-v15.09.15/query/0810_c1s1_0_00.jpg"
    assert list_photos(tmp_path, benchmark="market1501").files[0] == "query/0810_c1s1_0_00.jpg"


def test_cuhk03_np_asks_which_half(tmp_path):
    for half in ("labeled", "detected"):
        touch(
            tmp_path / half,
            "bounding_box_train/0002_c1_1.png",
            "query/0001_c1_1.png",
            "bounding_box_test/0001_c2_6.png",
        )
    assert listed(tmp_path / "labeled") == [("train", 2, 1), ("query", 1, 1), ("gallery", 1, 2)]
    assert listed(tmp_path / "labeled", benchmark="cuhk03") == listed(tmp_path / "labeled")
    with pytest.raises(reidlib.InputError, match="both detected/ and labeled/"):
        listed(tmp_path)


def test_veri(tmp_path):
    touch(tmp_path, "image_query/0002_c002_00030600_0.jpg", "image_test/0002_c019_00030600_0.jpg")
    assert listed(tmp_path) == listed(tmp_path, benchmark="veri") == [("query", 2, 2), ("gallery", 2, 19)]


def test_msmt17(tmp_path):
    for name, camera in {"train": "01", "val": "02", "query": "03", "gallery": "15"}.items():
        (tmp_path / f"list_{name}.txt").write_text(f"0000/0000_000_{camera}_0303morning_0015_0.jpg 0\r\n\r\n")
    touch(tmp_path, "train/x", "test/x")
    assert listed(tmp_path) == [("train", 0, 1), ("train", 0, 2), ("query", 0, 3), ("gallery", 0, 15)]
    assert listed(tmp_path, benchmark="msmt17") == listed(tmp_path)
    assert [path.parts[-3] for path in list_photos(tmp_path)["path"]] == ["train", "train", "test", "test"]
    assert list(list_photos(tmp_path, no_validation=True)["cameras"]) == ["01", "03", "15"]


@pytest.mark.parametrize(
    "names",
    [
        ["images_labeled/1_001_1_01.png", "images_labeled/1_002_1_01.png", "images_labeled/1_002_2_06.png"],
        ["labeled/train/0000_00.jpg", "labeled/val/0000_00.jpg", "labeled/val/0000_05.jpg"],
    ],
)
def test_cuhk03_under_its_protocol(tmp_path, names):
    files = np.array([["1_001_1_01.png"], ["1_002_1_01.png"], ["1_002_2_06.png"], ["2_001_1_01.png"]], object)
    split = {"train_idx": [1, 4], "query_idx": [2], "gallery_idx": [3]}
    savemat(tmp_path / "split.mat", {"labels": [1, 2, 2, 3], "camId": [1, 1, 2, 1], "filelist": files, **split})
    touch(tmp_path, *names)
    with pytest.warns(reidlib.InputWarning, match="3 of the protocol's 4"):
        assert listed(tmp_path, tmp_path / "split.mat") == [("query", 2, 1), ("gallery", 2, 2), ("train", 1, 1)]
    with pytest.raises(reidlib.InputError, match="not the benchmark's"):
        listed(tmp_path, tmp_path / "split.mat", benchmark="cuhk03")
    with pytest.raises(reidlib.InputError, match="--protocol"):
        listed(tmp_path)


def test_a_table_names_a_missing_photograph(tmp_path):
    (tmp_path / "images.csv").write_text("split;id;camera;file\nquery;Zoë;a;x\\1.jpg\ngallery;Zoë;b;2.jpg\n", "utf-8")
    touch(tmp_path, "x/1.jpg")
    with pytest.raises(reidlib.InputError, match=r"'2\.jpg' is missing"):
        listed(tmp_path)
    touch(tmp_path, "y/2.jpg")
    assert listed(tmp_path) == [("query", "Zoë", "a"), ("gallery", "Zoë", "b")]


def test_boxes_as_a_spreadsheet_saves_them(tmp_path):
    touch(tmp_path, "a.jpg")
    (tmp_path / "images.csv").write_text("file;id;x;y;w;h\na.jpg;a;1,2;2;3E+01;40\na.jpg;b;NaN;NaN;NaN;NaN\n")
    assert list(list_photos(tmp_path).box) == [[1, 2, 31, 42], []]
    (tmp_path / "images.csv").write_text("file,id,x,y,w,h\na.jpg,a,#DIV/0!,2,30,40\n")
    with pytest.raises(reidlib.InputError, match="is not four numbers"):
        list_photos(tmp_path)


def test_a_photo_folder_follows_another_machines_paths_but_does_not_guess(tmp_path):
    touch(tmp_path, "query/1.jpg", "gallery/1.jpg")
    assert PhotoFolder(tmp_path).find("/data/sets/query/1.jpg") == tmp_path / "query/1.jpg"
    assert PhotoFolder(tmp_path).find("1.jpg").name == "1.jpg"  # identical copies leave no doubt
    (tmp_path / "query/1.jpg").write_text("another person")
    assert PhotoFolder(tmp_path).find("1.jpg") is None
    (tmp_path / "query/1.jpg").unlink()
    assert PhotoFolder(tmp_path).find("query/1.jpg") is None


def test_a_plain_folder_and_one_folder_for_each_individual(tmp_path):
    touch(tmp_path, "loose.jpg", "Zoë/a.JPG", "Zoë/2024/b.png", "Bo/c.jpg", ".cache/d.jpg", "notes.txt")
    assert [identity for _, identity, _ in listed(tmp_path)] == ["Bo", "Zoë", "Zoë", "-1"]
    assert listed(tmp_path / "Bo") == [("pool", -1, None)]


def test_links_are_followed_and_what_is_skipped_is_counted(tmp_path):
    touch(tmp_path, "elsewhere/a.heic", "all/Bo/b.jfif", "all/Bo/@eaDir/b.jpg", "all/Bo/.thumbnails/b.png", "all/c.MOV")
    (tmp_path / "all/Val").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "all/Bo/loop").symlink_to(tmp_path)
    photos = list_photos(tmp_path / "all")
    assert list(photos["ids"]) == ["Bo", "Val"]
    said = "photographs read: 2; files skipped: 1 .mov, 1 .thumbnails, 1 @eaDir, 1 other"
    assert census(tmp_path / "all", list(photos["path"])).endswith(said)


@pytest.mark.parametrize("names", [["train/a/1.jpg", "train/b/2.jpg"], ["query/1.jpg", "x/3.jpg"]])
def test_folders_that_look_like_splits_are_not_taken_for_individuals(tmp_path, names):
    touch(tmp_path, *names)
    with pytest.raises(reidlib.InputError, match="look like splits"):
        list_photos(tmp_path)


@pytest.mark.parametrize(("queries", "gallery"), [("query", "gallery"), ("Probe", "Gallery"), ("query", "test")])
def test_a_folder_for_each_split_with_one_for_each_individual(tmp_path, queries, gallery):
    touch(
        tmp_path,
        f"{queries}/Ada/1.jpg",
        f"{gallery}/Ada/day/2.jpg",
        f"{gallery}/3.jpg",
        "train/Bo/4.jpg",
        "val/Cy/5.jpg",
    )
    expected = {("query", "Ada", None), ("gallery", "Ada", None), ("gallery", "-1", None), ("train", "Bo", None)}
    assert set(listed(tmp_path)) == expected


def test_split_folders_whose_file_names_have_the_labels(tmp_path):
    touch(tmp_path, "query/0007_c1_1.jpg", "gallery/0007_c2_1.jpg")
    assert listed(tmp_path) == [("gallery", 7, 2), ("query", 7, 1)]
    touch(tmp_path, "probe/0007_c1_1.jpg")
    with pytest.raises(reidlib.InputError, match="both probe/ and query/"):
        listed(tmp_path)


def test_viper(tmp_path):
    touch(tmp_path / "VIPeR", "cam_a/000_45.bmp", "cam_a/873_0.bmp", "cam_b/000_90.bmp", "README.txt")
    assert listed(tmp_path, benchmark="viper") == [("pool", 0, "a"), ("pool", 873, "a"), ("pool", 0, "b")]


def test_sysu(tmp_path):
    touch(
        tmp_path, *(f"cam{camera}/{person:04}/0001.jpg" for camera in range(1, 7) for person in (1, 2, 3, 10)), "exp/x"
    )
    for name, people in {"test": "10\r\n", "train": "1", "val": "2"}.items():
        (tmp_path / f"exp/{name}_id.txt").write_text(people)
    tested = [("pool", 10, camera) for camera in range(1, 7)]
    assert listed(tmp_path, benchmark="sysu") == listed(tmp_path, benchmark="sysu-indoor") == tested
    training = [("train", person, camera) for person in (1, 2) for camera in range(1, 7)]
    assert listed(tmp_path, benchmark="sysu", training=True) == tested + training
    (tmp_path / "exp/test_id.txt").write_text("10,11")
    with pytest.raises(reidlib.InputError, match="no photograph of the test person 11"):
        listed(tmp_path, benchmark="sysu")


def test_regdb(tmp_path):
    touch(tmp_path, "Visible/7/v.bmp", "Visible/8/v.bmp", "Thermal/7/t.bmp", "Thermal/8/t.bmp", "idx/x")
    for number in range(1, 11):
        for camera in ("visible", "thermal"):
            line = f"{camera.title()}/{7 + number % 2}/{camera[0]}.bmp 0\n"
            (tmp_path / f"idx/test_{camera}_{number}.txt").write_text(line)
    expected = [("pool", person, camera) for camera in ("visible", "thermal") for person in (7, 8)]
    assert listed(tmp_path, benchmark="regdb") == expected
    photos = list_photos(tmp_path, benchmark="regdb")
    assert (list(photos.tested_1), list(photos.tested_10)) == ([False, True] * 2, [True, False] * 2)
    (tmp_path / "Thermal/8/t.bmp").unlink()
    with pytest.raises(reidlib.InputError, match="is missing, and idx/ lists it"):
        listed(tmp_path, benchmark="regdb")


def test_vehicleid(tmp_path):
    touch(tmp_path, "image/x", "train_test_split/x")
    for name, lines in {
        "test_list_800": "0000012 5\n",
        "test_list_1600": "0000013 6\n",
        "train_list": "0000014 7",
    }.items():
        (tmp_path / f"train_test_split/{name}.txt").write_text(lines)
    assert listed(tmp_path, benchmark="vehicleid", training=True) == [("pool", 5, None), ("train", 7, None)]
    assert list(list_photos(tmp_path, benchmark="vehicleid").files) == ["image/0000012.jpg"]
    assert listed(tmp_path, tmp_path / "train_test_split/test_list_1600.txt", benchmark="vehicleid") == [
        ("pool", 6, None)
    ]


def test_mars(tmp_path):
    names = ["00-1C1T0001F001.jpg", "0002C1T0001F001.jpg", "0002C1T0001F002.jpg", "0002C3T0001F001.jpg"]
    touch(tmp_path, "bbox_test/x", "info/x")
    (tmp_path / "info/test_name.txt").write_text("\r\n".join(names))
    savemat(tmp_path / "info/tracks_test_info.mat", {"track_test_info": [[1, 1, -1, 1], [2, 3, 2, 1], [4, 4, 2, 3]]})
    savemat(tmp_path / "info/query_IDX.mat", {"query_IDX": np.uint16([2])})
    gallery = [("gallery", -1, 1), ("gallery", 2, 1), ("gallery", 2, 1), ("gallery", 2, 3)]
    assert listed(tmp_path, benchmark="mars") == [("query", 2, 1)] * 2 + gallery
    photos = list_photos(tmp_path, benchmark="mars")
    assert (list(photos.tracks), photos.files[2]) == ([2, 2, 1, 2, 2, 3], f"bbox_test/00-1/{names[0]}")


def test_ltcc(tmp_path):
    touch(
        tmp_path / "LTCC_ReID", "train/000_1_c11_015833.png", "query/001_2_c4_015861.png", "test/001_10_c1_000001.png"
    )
    assert listed(tmp_path, benchmark="ltcc") == [("train", 0, 11), ("query", 1, 4), ("gallery", 1, 1)]
    assert list(list_photos(tmp_path, benchmark="ltcc").clothes) == ["1", "2", "10"]


def test_prcc(tmp_path):
    tested = [f"{kind}/test/{camera}/001/cropped_rgb001.jpg" for kind in ("rgb", "sketch") for camera in "ABC"]
    touch(tmp_path / "prcc", *tested, "rgb/train/092/C_cropped_rgb001.jpg", "rgb/val/092/A_cropped_rgb002.jpg")
    expected = [("train", 92, "C"), ("query", 1, "B"), ("query", 1, "C"), ("gallery", 1, "A")]
    assert listed(tmp_path, benchmark="prcc") == expected
    assert list(list_photos(tmp_path, benchmark="prcc").clothes) == [2, 1, 2, 1]


@pytest.mark.parametrize(("name", "message"), [("viper", "name the folder with cam_a and cam_b"), ("duke", "one of")])
def test_a_folder_that_is_not_the_benchmark(tmp_path, name, message):
    touch(tmp_path, "Ada/1.jpg")
    with pytest.raises(reidlib.InputError, match=message):
        listed(tmp_path, benchmark=name)


def test_a_name_pattern_gives_the_labels_and_the_split(tmp_path):
    touch(tmp_path, "query/door-Ada.jpg", "gallery/yard-Ada.jpg", "all/train/door-Bo.jpg")
    pattern = r"(?P<split>\w+)/(?P<camera>\w+)-(?P<id>\w+)"
    assert listed(tmp_path, name_pattern=pattern) == [("gallery", "Ada", "yard"), ("query", "Ada", "door")]
    for name in ("query", "gallery"):
        (tmp_path / name).rename(tmp_path / "all" / name)
    assert listed(tmp_path, name_pattern=pattern)[1:] == [("query", "Ada", "door"), ("train", "Bo", "door")]
