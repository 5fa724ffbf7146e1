"""Imports point one way, and every public name is documented with an example."""

import ast
import inspect
from pathlib import Path

import pytest

import pyitree
import pyitree.caret
import pyitree.matlab
import pyitree.r
import pyitree.resampling

PACKAGE = Path(pyitree.__file__).parent
# A part may import those on earlier lines, and itself.
LAYERS = [
    {"array_types", "constants", "resources", "progress"},
    {"validation", "dialects"},
    {"data", "engine"},
    {"methods", "rng", "datasets"},
    {"tree", "resampling"},
    {"training"},
    {"report"},
    {"export"},
    {"risk"},
    {"plotting"},
    {"export.html"},  # it shares the pictures' colours, and falls back on them
    {"api"},
    {"matlab", "sklearn", "caret"},
    {"r", "precompile"},
]
LAYER_INDEX = {part: index for index, parts in enumerate(LAYERS) for part in parts}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def list_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def get_part(names):
    return module if (module := ".".join(names[:2])) in LAYER_INDEX else names[0]


def test_only_the_compiler_imports_numba():
    for path in MODULES:
        if any(names[0] == "numba" for names in list_imports(path)):
            assert path.parent == PACKAGE / "engine/runtime/compiler", path


def test_imports_point_one_way():
    for path in MODULES:
        part = get_part(path.relative_to(PACKAGE).with_suffix("").parts)
        for names in list_imports(path):
            assert part != "engine" or names[0] != "pandas", path
            if names[0] == "pyitree" and (other := get_part(names[1:])) != part:
                assert LAYER_INDEX[other] < LAYER_INDEX[part], f"{path} imports {'.'.join(names)}"


@pytest.mark.parametrize(
    "module",
    [
        pyitree,
        pyitree.datasets,
        pyitree.plotting,
        pyitree.matlab,
        pyitree.r,
        pyitree.caret,
        pyitree.resampling,
    ],
)
def test_public_names_have_examples(module):
    for name in module.__all__:
        if not inspect.ismodule(value := getattr(module, name)):
            assert "Examples\n--------" in inspect.getdoc(value), name
