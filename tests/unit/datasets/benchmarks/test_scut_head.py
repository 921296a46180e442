from headcount.datasets import read_dataset
from test_support.datasets import BLANK_IMAGE, format_voc, write_files


def test_both_class_names_are_heads(tmp_path):
    files = {"ImageSets/Main/test.txt": "PartB_00000\r\nPartB_00001\r\n"}
    for index, class_name in enumerate(["person", "head"]):
        files[f"Annotations/PartB_0000{index}.xml"] = format_voc((class_name, 20, 0))
        files[f"JPEGImages/PartB_0000{index}.jpg"] = BLANK_IMAGE
    dataset = read_dataset(write_files(tmp_path, files))
    assert [len(sample.boxes) for sample in dataset.splits["test"]] == [1, 1]
    assert (dataset.name, dataset.license) == ("SCUT-HEAD B", "academic research only")
