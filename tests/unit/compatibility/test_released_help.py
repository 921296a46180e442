"""Every command, option and choice of version 0.1.0 still exists."""

import re

import pytest

from test_support.paths import RELEASE_FIXTURE_DIRECTORY

SNAPSHOT_PATHS = sorted(RELEASE_FIXTURE_DIRECTORY.glob("help/*.txt"))


def parse_help(help_text):
    """Return the set of option names and (option, choice) pairs that `help_text` lists."""
    entries = set()
    for option, columns in re.findall(r"^│[ *]{1,6}(--[\w-]+)(.*)", help_text, re.MULTILINE):
        entries |= {option, *re.findall(r"^ +(-\w) ", columns)}
        for choices in re.findall(r"[<\[]([\w-]+(?:\|[\w-]+)+)[>\]]", columns):
            entries |= {(option, choice) for choice in choices.split("|")}
    return entries


@pytest.mark.parametrize("snapshot_path", SNAPSHOT_PATHS, ids=lambda path: path.stem)
def test_command_keeps_its_options(snapshot_path, run_cli, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 200)
    monkeypatch.setattr("typer.rich_utils.FORCE_TERMINAL", False)
    released_entries = parse_help(snapshot_path.read_text("utf-8"))
    help_text = run_cli(*snapshot_path.stem.split("-")[1:], "--help").stdout
    assert "--help" in released_entries
    assert not released_entries - parse_help(help_text)
