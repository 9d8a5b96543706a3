"""Short texts and HTML tables, for prompts and notebooks."""

import html
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from recordmill._errors import printable

_MOST_NAMES = 12
_MOST_CHARACTERS = 80
_MOST_ITEMS = 6
MOST_COLUMNS = 50


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…"


def column_list(names: Sequence[str]) -> str:
    shown = [repr(_cut(name)) for name in names[:_MOST_NAMES]]
    if len(names) > _MOST_NAMES:
        shown.append(f"and {len(names) - _MOST_NAMES} more")
    return f"[{', '.join(shown)}]"


class _Brief(reprlib.Repr):
    """reprlib finds these methods by the name of the value's type."""

    def repr_bytes(self, value: bytes, level: int) -> str:
        return repr(value) if len(value) <= 24 else f"{value[:8]!r}… ({len(value):,} bytes)"

    def repr_ndarray(self, value: Any, level: int) -> str:
        if value.ndim > 1:
            return f"{value.dtype}{list(value.shape)}"
        return self.repr_list(value[: _MOST_ITEMS + 1].tolist(), level)

    repr_MaskedArray = repr_Objects = repr_JsonValues = repr_ndarray


_BRIEF = _Brief()
_BRIEF.maxlevel, _BRIEF.maxlist = 3, _MOST_ITEMS
_BRIEF.maxstring = _BRIEF.maxother = _MOST_CHARACTERS


class Objects(np.ndarray[Any, Any]):
    """An array of Python values, such as structs. It prints briefly: one may hold an image."""

    def __repr__(self) -> str:
        if self.dtype != object or self.ndim != 1:
            return repr(self.view(np.ndarray))
        shown = [*map(_BRIEF.repr, self[:2]), *["..."] * (len(self) > 2)]
        return f"<{len(self)} objects: [{', '.join(shown)}]>"

    __str__ = __repr__

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from it, such as a mask or a sum, is a plain array or a number.
        return array[()] if return_scalar else array.view(np.ndarray)


def _cells(tag: str, texts: Iterable[str]) -> str:
    cells = "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)
    return f"<tr>{cells}</tr>"


def html_table(names: Sequence[str], rows: Iterable[Mapping[str, Any]], caption: str) -> str:
    def text(value: Any) -> str:
        return _cut(value) if isinstance(value, str) else _BRIEF.repr(value)

    body = "".join(_cells("td", (text(row[name]) for name in names)) for row in rows)
    # The classes keep a notebook from typesetting what stands between dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><table>'
        f"<thead>{_cells('th', map(_cut, names))}</thead><tbody>{body}</tbody></table>"
        f"<p>{html.escape(caption)}</p></div>"
    )
