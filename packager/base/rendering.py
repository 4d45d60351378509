"""Renders the templates that lie beside a package's code."""

from importlib import import_module
from pathlib import Path

from helia_aot.c_text import c_array_body
from helia_aot.emitter.templating import environment


def render(package: str, template: str, /, **values: object) -> str:
    """`template` is in `package`'s templates folder. The filter `c_floats` fills an array."""
    jinja = environment(Path(import_module(package).__path__[0], "templates"))
    jinja.filters["c_floats"] = lambda array: c_array_body(array.astype("float32"))
    return jinja.get_template(template).render(**values)
