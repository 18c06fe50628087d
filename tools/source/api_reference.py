"""Generate the API reference from mclib's docstrings.

A page lists dotted names in an `entries` directive, where `module.*` stands for the
module's public callables. Each gets a heading, a label, a signature and its docstring.
"""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from types import FunctionType
from typing import Any

from tools.source import docstrings, myst

PROPERTY_TYPES = (property, cached_property)
METHOD_TYPES = (FunctionType, classmethod, staticmethod)
MAX_SIGNATURE_WIDTH = 72  # characters; a longer one has a line for each parameter


def resolve_name(name: str) -> Any:
    """Return the object `mclib.<name>`, or None if there is none."""
    try:
        return pkgutil.resolve_name(f"mclib.{name.removesuffix('.*')}")
    except AttributeError, ValueError:
        return None


def _iter_public_names(module_name: str) -> Iterator[str]:
    module = resolve_name(module_name)
    for name, value in vars(module).items():
        origin = getattr(value, "__module__", None) or ""
        if callable(value) and origin.startswith(module.__name__) and name[0] != "_":
            yield f"{module_name}.{name}"


def _expand_wildcards(body: str) -> Iterator[str]:
    for name in body.split():
        if name.endswith(".*") and resolve_name(name):
            yield from _iter_public_names(name.removesuffix(".*"))
        else:
            yield name


def list_names(text: str) -> list[str]:
    """List the names in the `entries` directives of a page's text."""
    bodies = [d.body for d in myst.list_directives(text) if d.name == "entries"]
    return list(_expand_wildcards("\n".join(bodies)))


def _make_label(name: str) -> str:
    """Return an entry's label. Labels ignore case, so `Run` needs a suffix."""
    suffix = "-class" if inspect.isclass(resolve_name(name)) else ""
    return re.sub(r"[._]", "-", f"mclib.{name}{suffix}".lower())


def _format_signature(name: str, function: Any) -> str:
    """Format a signature without annotations, since the docstring gives the types."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    arguments = str(inspect.Signature(parameters))
    arguments = re.sub(r"<(?:function|class) '?([\w.]+)[^>]*>", r"\1", arguments)
    if len(name + arguments) <= MAX_SIGNATURE_WIDTH:
        return name + arguments
    lines = [f"    {part}," for part in re.split(r", (?![^(]*\))", arguments[1:-1])]
    return "\n".join([f"{name}(", *lines, ")"])


def _get_members(cls: type, documented_base: type | None) -> dict[str, Any]:
    """Return a class's public members, except those of `documented_base`."""
    members: dict[str, Any] = {}
    for base in cls.__mro__:
        if base is documented_base or not base.__module__.startswith("mclib"):
            break
        for name, member in vars(base).items():
            if not name.startswith("_"):
                members.setdefault(name, member)
    return members


def _render_entry(
    name: str, heading: str, signature: str, sections: dict[str, str]
) -> str:
    parts = [f"({_make_label(name)})=\n{heading}"]
    if signature:
        parts.append(f"```{{code-block}} python\n:class: signature\n\n{signature}\n```")
    parts += [docstrings.render_section(*section) for section in sections.items()]
    return "\n\n".join(parts)


def _get_sections(value: Any) -> dict[str, str]:
    return docstrings.split_sections(inspect.getdoc(value) or "")


def _add_properties(attributes: str, members: dict[str, Any]) -> str:
    """Extend an "Attributes" section with the documented properties that it omits."""
    for name, member in members.items():
        is_listed = re.search(rf"^(\w+, )*{name}\b", attributes, re.MULTILINE)
        if isinstance(member, PROPERTY_TYPES) and member.__doc__ and not is_listed:
            summary = textwrap.indent(_get_sections(member)[""], "    ")
            attributes += f"\n{name}\n{summary}"
    return attributes.strip()


def _render_class(name: str, cls: type, documented: dict[Any, str]) -> Iterator[str]:
    """Yield the entry of a class, and then that of each documented method."""
    sections = _get_sections(cls)
    base = next((base for base in cls.__mro__[1:] if base in documented), None)
    members = _get_members(cls, base)
    if base:
        sections[""] += f"\n\nIt also has the members of ``{documented[base]}``."
    if attributes := _add_properties(sections.get("Attributes", ""), members):
        sections["Attributes"] = attributes
    if "Examples" in sections:
        sections["Examples"] = sections.pop("Examples")  # move them to the end
    # Users never construct a result class, so its docstring has no parameters.
    has_parameters = "Parameters" in sections
    signature = _format_signature(f"mclib.{name}", cls) if has_parameters else ""
    yield _render_entry(name, f"### `{name}`", signature, sections)
    for member_name, member in members.items():
        if not isinstance(member, METHOD_TYPES):
            continue
        method = getattr(cls, member_name)
        # An override with no docstring of its own would repeat the base's entry.
        if member.__doc__ or (
            inspect.getdoc(method) and not hasattr(base, member_name)
        ):
            short_name = f"{cls.__name__}.{member_name}"
            yield _render_entry(
                f"{name}.{member_name}",
                f"#### `{short_name}`",
                _format_signature(short_name, method),
                _get_sections(method),
            )


def _render_entries(body: str, documented: dict[Any, str]) -> Iterator[str]:
    for name in _expand_wildcards(body):
        value = resolve_name(name)
        if inspect.isclass(value):
            yield from _render_class(name, value, documented)
        elif callable(value):  # references.py reports any other name
            signature = _format_signature(f"mclib.{name}", value)
            yield _render_entry(name, f"### `{name}`", signature, _get_sections(value))


def expand_directives(text: str) -> str:
    """Replace each `entries` directive in a page's text with its entries."""
    if "{entries}" not in text:
        return text
    values = {name: resolve_name(name) for name in list_names(text)}
    documented = {value: name for name, value in values.items() if callable(value)}
    lines = text.split("\n")
    for block in reversed(myst.parse_blocks(text)):
        directive = myst.parse_directive(block)
        if directive and directive.name == "entries" and block.map:
            start, end = block.map
            entries = _render_entries(directive.body, documented)
            lines[start:end] = ["", "\n\n".join(entries), ""]
    return "\n".join(lines)
