"""Generating the API reference from docstrings."""

import pytest

import mclib
from tools.source import api_reference


def fill(table: list, rank: int | None = None, *, seed: int = 0) -> Fit:
    """Fill a <table> for $1, as :func:`run` does with ``a_b < 1``.

    Parameters
    ----------
    table : array of shape (m, n)
        The entries, on
        two lines.

        A second paragraph.
    rank, seed : int

    Returns
    -------
    Fit
        The result.

    Examples
    --------
    >>> 1 + 1
    2
    """


class Fit:
    """A result.

    Attributes
    ----------
    rank : int
        The rank found.
    """

    __module__ = "mclib.fits"

    @property
    def exact(self):
        """Whether it is exact."""

    def predict(self, rows: list):
        """Those rows."""

    def _private(self):
        """Not for readers."""


@pytest.fixture
def page(monkeypatch):
    monkeypatch.setattr(mclib, "fill", fill, raising=False)
    monkeypatch.setattr(mclib, "Fit", Fit, raising=False)
    return api_reference.expand_directives(
        "Before\n```{entries}\nfill\nFit\n```\nAfter"
    )


@pytest.mark.parametrize(
    "text",
    [
        "Before\n\n(mclib-fill)=\n### `fill`",
        "mclib.fill(table, rank=None, *, seed=0)\n",
        r"Fill a \<table> for \$1, as `run` does with ``a_b < 1``.",
        "- `table` (array of shape (m, n)): The entries, on\n  two lines.\n\n  A ",
        "- `rank, seed` (int)\n\n**Returns**\n\n- Fit: The result.",
        "```pycon\n>>> 1 + 1\n2\n```",
        "(mclib-fit-class)=\n### `Fit`\n\nA result.",
        "- `rank` (int): The rank found.\n- `exact`: Whether it is exact.",
        "(mclib-fit-predict)=\n#### `Fit.predict`",
        "Fit.predict(rows)\n```\n\nThose rows.\n\nAfter",
    ],
)
def test_docstring_renders_as_markdown(page, text):
    assert text in page


def test_inherited_members_are_documented_once(page, monkeypatch):
    child = type("Child", (Fit,), {"__module__": "mclib.fits", "__doc__": "A child."})
    monkeypatch.setattr(mclib, "Child", child, raising=False)
    assert "Child.predict" in api_reference.expand_directives(
        "```{entries}\nChild\n```"
    )
    both = api_reference.expand_directives("```{entries}\nFit\nChild\n```")
    assert "Child.predict" not in both and "the members of ``Fit``" in both


def test_override_without_docstring_has_no_entry():
    text = api_reference.expand_directives("```{entries}\nlosses.*\n```")
    assert "`Loss.value`" in text and "`Huber.value`" not in text


def test_wildcard_expands_to_public_names():
    names = api_reference.list_names("```{entries}\ngeometry.*\n```")
    assert "geometry.J" in names and "geometry.np" not in names
