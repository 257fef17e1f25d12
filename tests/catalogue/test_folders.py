import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import reidlib
from reidlib.catalogue.folders import census, list_photos
from reidlib.catalogue.photos import PhotoFolder, open_photo
from reidlib.checks.labels import as_labels


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def listed(folder, protocol=None):
    photos = list_photos(folder, protocol)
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


def test_cuhk03_np_asks_which_half(tmp_path):
    for half in ("labeled", "detected"):
        touch(
            tmp_path / half,
            "bounding_box_train/0002_c1_1.png",
            "query/0001_c1_1.png",
            "bounding_box_test/0001_c2_6.png",
        )
    assert listed(tmp_path / "labeled") == [("train", 2, 1), ("query", 1, 1), ("gallery", 1, 2)]
    with pytest.raises(reidlib.InputError, match="both detected/ and labeled/"):
        listed(tmp_path)


def test_veri(tmp_path):
    touch(tmp_path, "image_query/0002_c002_00030600_0.jpg", "image_test/0002_c019_00030600_0.jpg")
    assert listed(tmp_path) == [("query", 2, 2), ("gallery", 2, 19)]


def test_msmt17(tmp_path):
    for name, camera in {"train": "01", "val": "02", "query": "03", "gallery": "15"}.items():
        (tmp_path / f"list_{name}.txt").write_text(f"0000/0000_000_{camera}_0303morning_0015_0.jpg 0\r\n\r\n")
    touch(tmp_path, "train/x", "test/x")
    assert listed(tmp_path) == [("train", 0, 1), ("train", 0, 2), ("query", 0, 3), ("gallery", 0, 15)]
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


@pytest.mark.parametrize(("mode", "colour"), [("L", 128), ("RGBA", (128, 128, 128, 255)), ("I;16", 128 * 257)])
def test_other_kinds_of_image_become_rgb(tmp_path, mode, colour):
    Image.new(mode, (4, 8), colour).save(tmp_path / "a.png")
    assert open_photo(tmp_path / "a.png").getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(
    "values", [np.array([0, 128 * 257], ">u2"), np.array([0, 0.5], "f4"), np.array([0, 128], "f4")]
)
def test_deep_tiffs_give_the_picture(tmp_path, values):
    Image.fromarray(values[None]).save(tmp_path / "a.tif")
    assert np.asarray(open_photo(tmp_path / "a.tif"))[0, :, 0].tolist() == [0, 128]


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "a.JPG", exif=exif)
    assert open_photo(tmp_path / "a.JPG").size == (4, 8)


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


@pytest.mark.parametrize("names", [["train/a/1.jpg", "train/b/2.jpg"], ["query/1.jpg", "gallery/2.jpg", "x/3.jpg"]])
def test_folders_that_look_like_splits_are_not_taken_for_individuals(tmp_path, names):
    touch(tmp_path, *names)
    with pytest.raises(reidlib.InputError, match="look like splits"):
        list_photos(tmp_path)


@pytest.mark.parametrize(("kind", "low", "high"), [("u2", 7500, 8010), ("f4", 21.5, 37), ("f4", -20, -5)])
def test_a_thermal_picture_keeps_its_range_despite_a_dead_pixel(tmp_path, kind, low, high):
    values = np.linspace(low, high, 4096).reshape(64, 64).astype(kind)
    values[0, 0] = 0
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert len(np.unique(open_photo(tmp_path / "a.tif"))) == 256
