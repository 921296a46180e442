"""`docs/api.md` covers the public API, apart from the part that needs PyTorch."""

import dataclasses
import inspect
import re
from importlib import import_module

import pytest

from headcount import errors
from test_support.paths import REPOSITORY_ROOT

REFERENCE = (REPOSITORY_ROOT / "docs/api.md").read_text("utf-8")


def get_section(module_name):
    return REFERENCE.partition(f"\n## `{module_name}`\n")[2].partition("\n## ")[0]


def list_exports(module_name):
    module = import_module(module_name)
    return {name: getattr(module, name) for name in module.__all__}


@pytest.fixture(params=["headcount", "headcount.batch", "headcount.topology"])
def module_name(request):
    return request.param


def test_functions_have_their_parameters(module_name):
    for name, value in list_exports(module_name).items():
        if inspect.isfunction(value):
            signature = re.search(rf"`{name}\((.*?)\)`", get_section(module_name))[1]
            documented_names = re.findall(r"(?:^|, )(\w+)", signature)
            assert documented_names == list(inspect.signature(value).parameters)


def test_result_classes_have_their_members(module_name):
    documented_names = set(re.findall(r"`(\w+)[`(]", get_section(module_name)))
    for name, value in list_exports(module_name).items():
        if dataclasses.is_dataclass(value):
            members = {name, *vars(value), *(field.name for field in dataclasses.fields(value))}
            assert {member for member in members if not member.startswith("_")} <= documented_names


def test_every_error_class_is_listed():
    for error_class in errors.HeadcountError.__subclasses__():
        if error_class.__module__ == errors.__name__:
            assert f"`{error_class.__name__}`" in get_section("headcount.errors")
