"""Runners for the Python and TOML examples of the docs."""

import re
import shutil
from contextlib import chdir

from test_support.paths import REPOSITORY_ROOT
from test_support.rooms import make_room_image, write_video


def run_python_example(source_code, directory):
    """Run `source_code` beside the files that the docs name, and return its global variables."""
    shutil.copytree(REPOSITORY_ROOT / "examples", directory / "examples")
    write_video(directory / "room.mp4", [make_room_image()] * 2)
    global_variables = {}
    with chdir(directory):
        exec(source_code, global_variables)
    del global_variables["__builtins__"]
    return global_variables


def check_site_example(site_toml, directory, run_cli):
    """Return the result of `serve --check` on `site_toml` with one more room."""
    extra_room = '[[rooms]]\nname = "Extra"\ncameras = [{ source = "rtsp://127.0.0.1/a" }]\n'
    (directory / "site.toml").write_text(site_toml + extra_room, "utf-8")
    variable_names = re.findall(r"\$\{(\w+)", site_toml)
    environment = {name: f"example-value-of-{name}" for name in variable_names}
    return run_cli("serve", "site.toml", "--check", env=environment)
