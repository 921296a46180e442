"""Edits the text of a site file, and preserves its comments and layout.

tomlkit assigns the comments above a table header to the previous table, so it would delete them
with that table. The text is therefore split at its headers, and tomlkit edits each part.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

_HEADER_CANDIDATE_PATTERN = re.compile(r"^[ \t]*\[.*\n", re.MULTILINE)
_ROOMS_PATH, _CAMERAS_PATH, _WEB_PATH = ("rooms",), ("rooms", "cameras"), ("web",)

_KeyPath = tuple[str, ...]


@dataclass(eq=False)
class _Section:
    """A table header with its keys. The first section of a file has no header."""

    path: _KeyPath
    header: str
    body: tomlkit.TOMLDocument
    trailing_comments: str = ""


@dataclass(frozen=True)
class Table:
    """A table's own keys, and the sections of it and its subtables (none if it is inline)."""

    values: MutableMapping[str, Any]
    sections: list[_Section]

    def update_values(self, values: Mapping[str, Any]) -> None:
        """Set each key, or delete it if its value is None. Equal values keep their spelling."""
        for key, value in values.items():
            if value is None:
                self.values.pop(key, None)
            elif self.values.get(key) != value:
                self.values[key] = value


class SiteDocument:
    def __init__(self, text: str) -> None:
        """`text` must be a valid site file."""
        self._byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n") + "\n"
        self._sections = list(_split_sections(text))

    def format_text(self) -> str:
        text = "".join(
            stored_section.header
            + stored_section.body.as_string()
            + stored_section.trailing_comments
            for stored_section in self._sections
        )
        text = text.rstrip("\n") + "\n"  # a removed last table leaves its separating line
        return self._byte_order_mark + text.replace("\n", self._newline)

    def get_room(self, index: int) -> Table:
        return _list_tables(self._root, _ROOMS_PATH)[index]

    def add_room(self, values: Mapping[str, Any], cameras: Sequence[Mapping[str, Any]]) -> None:
        if not self._root.values.get("rooms", True):
            del self._root.values["rooms"]
        camera_array = tomlkit.array()
        camera_array.extend(map(_create_inline_table, cameras))
        is_inline = "rooms" in self._root.values
        room = {**values, "cameras": camera_array.multiline(not is_inline)}
        self._append_table(self._root, _ROOMS_PATH, room)

    def remove_room(self, index: int) -> None:
        _remove_table(self._root, _ROOMS_PATH, index)
        if not _list_tables(self._root, _ROOMS_PATH):
            self._root.values["rooms"] = []  # distinguishes this from a file that is incomplete

    def get_camera(self, room_index: int, index: int) -> Table:
        return _list_tables(self.get_room(room_index), _CAMERAS_PATH)[index]

    def add_camera(self, room_index: int, values: Mapping[str, Any]) -> None:
        self._append_table(self.get_room(room_index), _CAMERAS_PATH, values)

    def remove_camera(self, room_index: int, index: int) -> None:
        _remove_table(self.get_room(room_index), _CAMERAS_PATH, index)

    def set_web_value(self, key: str, value: Any) -> None:
        if "web" in self._root.values:
            self._root.values["web"][key] = value
        elif tables := _list_tables(self._root, _WEB_PATH):
            tables[0].update_values({key: value})
        else:
            self._sections.append(_create_section(_WEB_PATH, "[web]", {key: value}))

    @property
    def _root(self) -> Table:
        return Table(self._sections[0].body, self._sections)

    def _append_table(self, parent: Table, path: _KeyPath, values: Mapping[str, Any]) -> None:
        if isinstance(array := parent.values.get(path[-1]), Array):
            array.append(_create_inline_table(values))
            return
        section = _create_section(path, f"[[{'.'.join(path)}]]", values)
        siblings = _list_tables(parent, path)
        previous_section = (siblings[-1] if siblings else parent).sections[-1]
        if siblings:  # these comments describe the table that followed
            section.trailing_comments, previous_section.trailing_comments = (
                previous_section.trailing_comments,
                "",
            )
        self._sections.insert(self._sections.index(previous_section) + 1, section)


def _list_tables(parent: Table, path: _KeyPath) -> list[Table]:
    """Return the elements of an array of tables, in either of TOML's two notations."""
    if path[-1] in parent.values:
        return [Table(values, []) for values in parent.values[path[-1]]]
    tables: list[Table] = []
    for section in parent.sections:
        if section.path == path:
            tables.append(Table(section.body, [section]))
        elif section.path[: len(path)] == path:
            tables[-1].sections.append(section)
    return tables


def _remove_table(parent: Table, path: _KeyPath, index: int) -> None:
    if path[-1] in parent.values:
        del parent.values[path[-1]][index]
        return
    for section in _list_tables(parent, path)[index].sections:
        section.path, section.header, section.body = (), "", tomlkit.document()
        section.trailing_comments = section.trailing_comments.lstrip("\n")


def _create_section(path: _KeyPath, header: str, values: Mapping[str, Any]) -> _Section:
    body = tomlkit.document()
    Table(body, []).update_values(values)
    return _Section(path, f"\n{header}\n", body)


def _create_inline_table(values: Mapping[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    Table(table, []).update_values(values)
    return table


def _split_sections(text: str) -> Iterator[_Section]:
    header, body_start = "", 0
    for match in _HEADER_CANDIDATE_PATTERN.finditer(text):
        body = text[body_start : match.start()]
        with suppress(tomllib.TOMLDecodeError):  # the line is inside an array or a string
            tomllib.loads(body)
            yield _parse_section(header, body)
            header, body_start = match[0], match.end()
    yield _parse_section(header, text[body_start:])


def _parse_section(header: str, body: str) -> _Section:
    path: _KeyPath = ()
    table = tomllib.loads(header)
    while isinstance(table, dict) and table:
        ((key, table),) = table.items()
        path += (key,)
    lines, trailing_comments = body.split("\n")[:-1], ""
    # A line with triple quotes may end a multiline string.
    while header and lines and re.fullmatch(r"\s*(#(?!.*('''|\"\"\")).*)?", lines[-1]):
        trailing_comments = f"{lines.pop()}\n{trailing_comments}"
    return _Section(
        path, header, tomlkit.parse(body.removesuffix(trailing_comments)), trailing_comments
    )
