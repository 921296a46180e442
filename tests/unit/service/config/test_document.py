import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headcount.service.config.document import SiteDocument

INLINE_CAMERAS = """\
# About the site
every = 2  # slow

# About A
[[rooms]]  # ground floor
name   = 'A'  # as on the door
cameras = [
    # About a1
    { source = "a1", zones = { ignore = [{ polygon = [
[0, 0],
[1, 0], [1, 1]] }] } },
    # About a2
    { source = "a2" }
]

# About B
[[rooms]]
name = "B"
cameras = [{ source = "b1" }]

# About the web
[web]
port = 1
# The end"""
CAMERA_TABLES = '''\
# About the site
web.port = 1
# About A
[[ "rooms" ]]
name = "A"
  # About a1
  [[rooms.cameras]]
  source = "a1"
  [rooms.cameras.zones]
  size = [2, 2]
  # About a2
  [[rooms.cameras]]
  source = """
[[rooms]]
# a2"""
# About MQTT
[mqtt]
host = "h"
# About B
[[rooms]]
name = "B"
[[rooms.cameras]]
source = "b1"
'''
INLINE_ROOMS = """\
web = { port = 1 }
rooms = [
    # About A
    { name = "A", cameras = [{ source = "a1" }, { source = "a2" }] },
    # About B
    { name = "B", cameras = [{ source = "b1" }] },
]
"""
LAYOUTS = [INLINE_CAMERAS, CAMERA_TABLES, INLINE_ROOMS, "# About the site\nrooms = []\n"]
OPERATIONS = ["add_room", "remove_room", "update_room", "add_camera", "remove_camera", "set_web"]


def apply_operation(document, expected, operation, number, text):
    """Apply an operation to `document`, and its equivalent to the plain data `expected`."""
    rooms = expected["rooms"]
    if operation == "set_web":
        document.set_web_value("camera_views", True)
        expected.setdefault("web", {})["camera_views"] = True
        return
    if operation == "add_room" or not rooms:
        document.add_room({"name": text, "use": None}, [{"source": text, "fps": None}])
        rooms.append({"name": text, "cameras": [{"source": text}]})
        return
    index = number % len(rooms)
    cameras = rooms[index]["cameras"]
    if operation == "remove_room":
        document.remove_room(index)
        del rooms[index]
    elif operation == "update_room":
        document.get_room(index).update_values({"name": text, "doors": [text], "use": None})
        document.get_camera(index, 0).update_values({"name": text})
        rooms[index] |= {"name": text, "doors": [text]}
        cameras[0]["name"] = text
    elif operation == "add_camera":
        document.add_camera(index, {"source": text})
        cameras.append({"source": text})
    elif len(cameras) > 1:
        document.remove_camera(index, number // 2 % len(cameras))
        del cameras[number // 2 % len(cameras)]


@settings(max_examples=150)
@given(
    st.sampled_from(LAYOUTS),
    st.lists(
        st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 3), st.text("a\"'\\#[é\n\x1b\u2028")),
        max_size=5,
    ),
)
def test_edits_match_those_on_plain_data(text, operations):
    expected = tomllib.loads(text)
    for operation, number, value in operations:
        document = SiteDocument(text)
        apply_operation(document, expected, operation, number, value)
        text = document.format_text()
        assert tomllib.loads(text) == expected


@pytest.mark.parametrize("text", LAYOUTS)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_comments_outside_a_removed_room_are_kept_in_order(text, operation):
    document = SiteDocument(text)
    apply_operation(document, tomllib.loads(text), operation, 0, "C")
    pattern = r"# About (?!a\d).*" if operation == "remove_room" else r"# [A-Z].*"
    assert re.findall(pattern, document.format_text()) == re.findall(pattern, text)


def test_changed_value_is_the_only_difference_in_a_windows_file():
    text = "\ufeff" + (INLINE_CAMERAS + "\n").replace("\n", "\r\n")
    document = SiteDocument(text)
    document.get_room(0).update_values({"name": "A"})
    document.get_room(1).update_values({"name": "C"})
    assert document.format_text() == text.replace('"B"', '"C"')


def test_additions_do_not_separate_a_comment_from_its_table():
    document = SiteDocument(INLINE_CAMERAS)
    document.get_room(0).update_values({"capacity": 3})
    document.add_room({"name": "C"}, [{"source": "c1"}])
    text = document.format_text()
    assert "# About B\n[[rooms]]" in text and "# About the web\n[web]" in text
