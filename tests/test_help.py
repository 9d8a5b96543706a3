"""`help()` of each main call is enough to use it."""

import inspect
import re
import typing

import pytest

import recordmill as rm

CALLS = [rm.open, rm.stream, rm.mix, rm.Writer, rm.Feature, rm.ImageRecipe]
CALLS += [getattr(rm.Dataset, name) for name in ("batches", "map", "pack", "join", "unnest")]


def arguments(call):
    """The names of the arguments, with those behind an `**options: Unpack[...]`."""
    for name, parameter in inspect.signature(call).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and call is not rm.stream:
            yield from typing.get_args(parameter.annotation)[0].__annotations__
        elif name != "self":
            yield name


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__name__)
def test_the_docstring_has_an_entry_for_every_argument(call):
    entries = re.findall(r"^    \**([\w, ]+): ", inspect.getdoc(call), re.MULTILINE)
    described = {name for entry in entries for name in entry.split(", ")}
    assert set(arguments(call)) - described == set()


@pytest.mark.parametrize("owner", [rm.Dataset, rm.Loader, rm.Mixture, rm.Stream, rm.Writer])
def test_every_public_member_has_a_docstring(owner):
    public = {name: member for name, member in vars(owner).items() if not name.startswith("_")}
    assert [name for name, member in public.items() if member and not member.__doc__] == []
