"""`fio.Voc`, against torchvision's datasets, and on folders as labelling tools write them."""

import shutil

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from labelled import JPEG, voc_object, voc_xml, write_voc
from layouts import follow, warning_of
from loading import snapshot
from packs import put
from photos import photo

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
DOG, BOX = voc_object("dog", (21, 16, 60, 25)), [20, 15, 60, 25]


@pytest.fixture(scope="module")
def devkit(tmp_path_factory):
    return write_voc(tmp_path_factory.mktemp("voc"))


def folder(root, *documents):
    for number, document in enumerate(documents):
        put(root, {f"{number}.jpg": JPEG, f"{number}.xml": document})
    return root


def objects(source, index=0):
    sample = source[index]
    return [source.classes[label] for label in sample["labels"]], sample["boxes"].tolist()


@pytest.mark.parametrize("split", ["train", "val", "trainval"])
def test_boxes_are_torchvisions_counted_from_zero(devkit, split):
    datasets = pytest.importorskip("torchvision.datasets")
    source = fio.Voc(devkit, split=split, difficult="flag")
    reference = datasets.VOCDetection(devkit.parents[1], image_set=split)
    assert (len(source.classes), source.classes[8], source.classes[15]) == (21, "cat", "person")
    assert len(source) == len(reference)
    for index, sample in enumerate(source):
        image, target = reference[index]
        expected = target["annotation"]["object"]
        corners = [[int(value) for value in each["bndbox"].values()] for each in expected]
        assert np.array_equal(sample["image"], image)
        assert np.array_equal(sample["boxes"], np.array(corners) - [1, 1, 0, 0])
        assert objects(source, index)[0] == [each["name"] for each in expected]
        assert sample["difficult"].tolist() == [int(each["difficult"]) for each in expected]
        assert reference.images[index].endswith(sample["image_id"] + ".jpg")


def test_masks_are_torchvisions_and_follow_their_boxes(devkit, tmp_path):
    datasets = pytest.importorskip("torchvision.datasets")
    source = fio.Voc(devkit, masks=True, difficult="drop")
    reference = datasets.VOCSegmentation(devkit.parents[1], image_set="train")
    assert [len(sample["boxes"]) for sample in source] == [1, 1, 2, 1]
    for sample, (image, mask) in zip(source, reference, strict=True):
        assert np.array_equal(sample["image"], image) and np.array_equal(sample["mask"], mask)
        numbers = np.array(Image.open(devkit / "SegmentationObject" / f"{sample['image_id']}.png"))
        kept = [1, 3][: len(sample["boxes"])]
        assert np.array_equal(sample["masks"], [numbers == number for number in kept])
    fio.pack(source, tmp_path / "a.fio")
    options = {"pipeline": [T.RandomResizedCrop(32), T.RandomHorizontalFlip()], "seed": 1}
    with fio.Loader(tmp_path / "a.fio", 2, **options) as packed:
        assert snapshot(packed) == snapshot(fio.Loader(source, 2, **options))


def test_a_name_that_looks_like_a_slip_is_named(tmp_path, devkit):
    def documents(*names):
        return [voc_xml(voc_object(name, (21, 16, 60, 25))) for name in names]

    root = folder(tmp_path / "case", *documents("dog", "Dog", "dog"))
    with pytest.warns(UserWarning, match=r"1\.xml has a 'Dog', which looks like a slip"):
        fio.Voc(root)
    assert len(fio.Voc(root, classes=["dog", "Dog"])) == 3
    root = folder(tmp_path / "typo", *documents("persn", *fio.Voc(devkit).classes[1:]))
    with pytest.warns(UserWarning, match=r"0\.xml has a 'persn'"):
        fio.Voc(root)


def test_the_years_can_be_packed_together(tmp_path):
    for stem in ("000005", "2008_000008"):
        put(tmp_path / stem, {f"{stem}.jpg": JPEG, f"{stem}.xml": voc_xml(DOG)})
        fio.pack(fio.Voc(tmp_path / stem), tmp_path / "both", shard_size=100_000, append=True)
    with fio.open(tmp_path / "both") as both:
        assert both.column("image_id").tolist() == ["000005", "2008_000008"]


@pytest.mark.parametrize("masks", ["SegmentationClass", "SegmentationObject"])
def test_a_cut_mask_is_named(tmp_path, masks):
    source = fio.Voc(root := write_voc(tmp_path), masks=True)
    path = root / masks / f"{source[1]['image_id']}.png"
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(fio.DataError, match=f"{masks}.{path.name}"):
        source[1]


def test_the_ways_into_a_devkit(devkit, tmp_path):
    for path in (devkit, *devkit.parents[:2]):
        assert len(fio.Voc(path)) == 6
    assert len(fio.Voc(devkit, split="Segmentation/train")) == 4
    with pytest.raises(fio.UsageError, match="no split 'test'.*'train', 'trainval', 'val'"):
        fio.Voc(devkit, split="test")
    root = shutil.copytree(devkit, tmp_path / "VOC2012")
    lists = {"cat_val.txt": b"2008_000000 -1\r\n2008_000001  1\r\n", "a.txt": b"\n2009_1"}
    put(root / "ImageSets/Main", lists)
    assert [sample["image_id"] for sample in fio.Voc(root, split="cat_val")] == ["2008_000001"]
    with pytest.raises(fio.DataError, match="a.txt: line 2: .* no image '2009_1'"):
        fio.Voc(root, split="a")
    (root / "SegmentationClass/2008_000001.png").unlink()
    with pytest.raises(fio.DataError, match="SegmentationClass has no picture for .*000001.jpg"):
        fio.Voc(root, masks=True)
    shutil.rmtree(root / "SegmentationClass")
    put(root, {"Annotations/2008_000001.xml": voc_xml(DOG, width=0)})
    with pytest.raises(fio.DataError, match="has object 2, but its XML file has only 1"):
        fio.Voc(root, masks=True)[0]
    (root / "Annotations/2008_000001.xml").unlink()
    with pytest.raises(fio.DataError, match="no XML file for .*2008_000001.jpg"):
        fio.Voc(root, split="val")
    (tmp_path / "VOC2007/JPEGImages").mkdir(parents=True)
    with pytest.raises(fio.UsageError, match="several datasets.*VOC2007"):
        fio.Voc(tmp_path)


@pytest.mark.parametrize(
    ("images", "files"),
    [("{}", "{}"), ("{}/images", "{}/annotations"), ("images/{}", "annotations/{}")],
)
def test_every_split_has_the_same_classes(tmp_path, images, files):
    for split, name in [("train", "dog"), ("valid", "helmet"), ("test", "ant")]:
        document = voc_xml(DOG.replace("dog", name))
        put(tmp_path, {f"{images}/a.b.jpg".format(split): JPEG})
        put(tmp_path, {f"{files}/a.b.xml".format(split): document})
    direct = fio.Voc(tmp_path / images.format("valid"))
    for source in (fio.Voc(tmp_path, split="val"), direct):
        assert source.classes == ["background", "ant", "dog", "helmet"]
        assert (len(source), objects(source)) == (1, (["helmet"], [BOX]))
    assert fio.Voc(tmp_path, classes=direct.classes)[0]["labels"].tolist() == [2]
    assert fio.Voc(tmp_path, classes=["dog"])[0]["labels"].tolist() == [1]
    with pytest.raises(fio.DataError, match="a.b.xml has a 'dog', which is not in"):
        fio.Voc(tmp_path, classes=["cat"])


def test_opening_the_top_folder_advises_this_source(devkit, tmp_path):
    for split in ("train", "valid"):
        folder(tmp_path / split, voc_xml(DOG))
    for top, count in [(devkit.parents[1], 6), (devkit, 6), (tmp_path, 1)]:
        assert len(follow(warning_of(top).partition("no boxes")[2])) == count


def test_corners_as_tools_write_them(tmp_path):
    boxes = [voc_object(" crème ", (" 10.5 ", 2.25, 30.75, "2e1")), voc_object("a", (0, 1, 80, 40))]
    text = voc_xml(boxes[0], f"<objects>{boxes[1]}</objects>", width=0, height="").decode()
    latin = '<?xml version="1.0" encoding="ISO-8859-1"?>' + text
    saved = text.encode("utf-8-sig"), text.encode("utf-16"), latin.encode("latin-1")
    source = fio.Voc(folder(tmp_path, *saved))
    for index in range(3):
        assert objects(source, index) == (["crème", "a"], [[9.5, 1.25, 30.75, 20], [0, 0, 80, 40]])
    assert objects(fio.Voc(tmp_path, min_size=30))[0] == ["a"]
    with pytest.raises(fio.DataError, match="pixels, not fractions"):
        fio.Voc(folder(tmp_path / "x", voc_xml(voc_object("a", (0.1, 0.1, 0.5, 0.5)))))


def test_files_without_a_partner_are_named(tmp_path):
    put(folder(tmp_path, voc_xml(DOG), voc_xml()), {"2.jpg": JPEG})
    with pytest.warns(UserWarning, match="no XML file for .*2.jpg"):
        assert [len(sample["boxes"]) for sample in fio.Voc(tmp_path)] == [1, 0, 0]
    assert len(fio.Voc(tmp_path, skip_empty=True)) == 1
    with pytest.warns(UserWarning, match="no image: .*7.xml"):
        fio.Voc(put(tmp_path, {"7.xml": voc_xml()}), skip_empty=True)


def test_a_size_that_is_not_the_images(tmp_path):
    folder(tmp_path, voc_xml(DOG, width=160, height=80))
    with pytest.raises(fio.DataError, match="0.xml says 160 and 80.*check_size=False"):
        fio.Voc(tmp_path)[0]
    assert objects(fio.Voc(tmp_path, check_size=False))[1] == [BOX]


def test_turned_photos(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(photo(80, 40)).save(folder(tmp_path, voc_xml(DOG)) / "0.jpg", exif=exif)
    with pytest.warns(UserWarning, match="exif=True .* fio.Voc"):
        source = fio.Voc(tmp_path)
    with pytest.raises(fio.DataError, match="exif=True to fio.Voc"):
        source[0]
    assert fio.Voc(tmp_path, exif=True)[0]["image"].shape == (40, 80, 3)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b'<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><a>&c;</a>', "line 1: .*DOCTYPE"),
        ('\n<!DOCTYPE a SYSTEM "1.xml"><a/>'.encode("utf-16"), "line 2: .*DOCTYPE"),
        (b"<annotation>" + b"<a>" * 5000, "line 1: .*limit of 200"),
        (b'<?xml version="1.0" encoding="nonsense"?><a/>', "line 1: unknown encoding"),
        (voc_xml(DOG)[:-20], "line 4: it is not valid XML"),
        (b"", "line 1: it is not valid XML"),
        (b"<annotations/>", "line 1: .*VOC's is <annotation>"),
        (voc_xml(DOG.replace("bndbox", "polygon")), "line 3: <object> has no <bndbox>"),
        (voc_xml(DOG.replace("21", "nan")), "line 4: <xmin> must be a number"),
        (voc_xml(DOG.replace("21", "70")), "line 4: <xmax> and <ymax> must not be less"),
        (voc_xml(DOG.replace("</object>", "<bndbox/></object>")), "line 4: .*only one <bndbox>"),
    ],
    ids=range(11),
)
def test_a_bad_file_spoils_only_its_sample(tmp_path, document, cause):
    with pytest.raises(fio.DataError, match=f"0.xml: {cause}"):
        fio.Voc(folder(tmp_path, document))
    with pytest.warns(UserWarning, match=f"0.xml: {cause}"):
        source = fio.Voc(folder(tmp_path, document, voc_xml(DOG)))
    with pytest.raises(fio.DataError, match=f"0.xml: {cause}"):
        source[0]
    assert objects(source, 1) == (["dog"], [BOX])
