"""The rule for output files, for each output of each command that needs no PyTorch."""

import pytest
from PIL import Image

import headcount
from test_support.files import limit_file_size, read_directory
from test_support.rooms import make_room_image, write_video

USER_CONTENT = b"1 1 3 4\n"  # a valid submission, since `evaluate` refuses to replace other text

# Each value is a command that takes the output path as its last argument.
COMMANDS_BY_OUTPUT_NAME = {
    "points.csv": ("count", "room.png", "--points"),
    "points.xml": ("count", "room.png", "--points"),
    "points.json": ("count", "room.png", "--points"),
    "overlay.mp4": ("watch", "room.mp4", "--overlay"),
    "overlay.mkv": ("watch", "room.mp4", "--overlay"),
    "plot.png": ("watch", "room.mp4", "--plot"),
    "plot.svg": ("watch", "room.mp4", "--plot"),
    "plot.pdf": ("watch", "room.mp4", "--plot"),
    "submission.txt": ("evaluate", "labels.csv", "--submission"),
}


@pytest.fixture(autouse=True)
def write_inputs(tmp_path):
    image = make_room_image(2)
    Image.fromarray(image).save(tmp_path / "room.png")
    Image.fromarray(image).save(tmp_path / "1.png")
    write_video(tmp_path / "room.mp4", [image] * 2)
    (tmp_path / "labels.csv").write_text("image,x,y\n1.png,5,5\n")
    (tmp_path / "out").mkdir()


@pytest.fixture(params=COMMANDS_BY_OUTPUT_NAME)
def output_path(request, tmp_path):
    return tmp_path / "out" / request.param


def get_arguments(output_path):
    return (*COMMANDS_BY_OUTPUT_NAME[output_path.name], output_path)


def test_existing_file_is_kept_as_a_backup(run_cli, output_path):
    output_path.write_bytes(USER_CONTENT)
    result = run_cli(*get_arguments(output_path))
    backup_name = f"{output_path.stem}.previous1{output_path.suffix}"
    files = read_directory(output_path.parent)
    assert files.keys() == {output_path.name, backup_name} and backup_name in result.stderr
    assert files[backup_name] == USER_CONTENT != files[output_path.name]


def test_rerun_makes_no_backup(run_cli, output_path):
    for _ in range(2):
        run_cli(*get_arguments(output_path))
    assert list(read_directory(output_path.parent)) == [output_path.name]


def test_full_disk_leaves_only_the_existing_file(run_cli, output_path):
    run_cli(*get_arguments(output_path))
    original_content = output_path.read_bytes()
    with limit_file_size(len(original_content) // 2):
        result = run_cli(*get_arguments(output_path), status=1)
    assert "cannot write" in result.stderr
    assert read_directory(output_path.parent) == {output_path.name: original_content}


@pytest.mark.parametrize("option", ["--overlay", "--maps"])
def test_full_disk_leaves_the_existing_images_of_count(run_cli, tmp_path, option):
    run_cli("count", "room.png", option, "out")
    original_files = read_directory(tmp_path / "out")
    with limit_file_size(100):
        assert "cannot write" in run_cli("count", "room.png", option, "out", status=1).stderr
    assert read_directory(tmp_path / "out") == original_files


def test_watch_function_keeps_an_existing_file(tmp_path):
    (tmp_path / "out/a.mp4").write_bytes(USER_CONTENT)
    assert list(headcount.watch(tmp_path / "room.mp4", overlay=tmp_path / "out/a.mp4"))
    assert (tmp_path / "out/a.previous1.mp4").read_bytes() == USER_CONTENT
