"""Compiling, the disk cache, and the private numba options that they rely on."""

import ctypes
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import pyitree
from pyitree import precompile
from pyitree.engine.criteria.anova import Anova
from pyitree.engine.criteria.gini import Gini
from pyitree.engine.resampling import draws
from pyitree.engine.runtime import cache, loader
from pyitree.engine.runtime.compiler import pipeline
from pyitree.engine.runtime.jit import invoke_callback
from pyitree.engine.runtime.types import FloatMatrix, FloatVector, PredictorValues

PACKAGE = Path(pyitree.__file__).parent
# The smallest kernel, in a package without its __init__, so that a process starts quickly.
SORT = """
import numpy as np
from pyitree.engine.resampling.draws import sort_sampling_weights
ids = np.arange(3, dtype=np.uint32)
sort_sampling_weights(np.array([2.0, 3.0, 1.0]), ids)
print(*ids)
"""
SORT_UNIT = loader.Unit(draws.sort_sampling_weights.__wrapped__)


@pytest.fixture
def installation(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "compiled", "datasets")
    shutil.copytree(PACKAGE, tmp_path / "pyitree", ignore=ignored)
    (tmp_path / "pyitree/__init__.py").write_text("")
    return tmp_path


def run_python(code, directory, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA")}
    environment |= {"NUMBA_CACHE_DIR": str(directory / "cache")} | variables
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def sort_compiles(directory, **variables):
    """Run the kernel, check its result, and return whether a notice was printed."""
    process = run_python(SORT, directory, **variables)
    assert process.stdout == "2 0 1\n", process.stderr
    return "pyitree: compiling" in process.stderr


@pytest.fixture
def empty_caches(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "user"))
    monkeypatch.setattr(cache, "PACKAGE_DIRECTORY", tmp_path / "package")
    return tmp_path


def assert_unit_sorts():
    ids = np.arange(3, dtype=np.uint32)
    loader._link_unit.cache_clear()
    loader.load_kernel.__wrapped__(SORT_UNIT.function)((np.array([2.0, 3.0, 1.0]), ids))
    assert ids.tolist() == [2, 0, 1]


def test_concurrent_first_runs_fill_a_cache_that_lasts_until_an_import_changes(installation):
    with ThreadPoolExecutor(2) as pool:
        assert any(list(pool.map(sort_compiles, [installation] * 2)))
    with (installation / "pyitree/engine/criteria/anova.py").open("a") as file:
        file.write("\n")
    assert not sort_compiles(installation)
    with (installation / "pyitree/engine/sorting/heap_sort.py").open("a") as file:
        file.write("\n")
    assert sort_compiles(installation)


def test_another_cpu_or_bounds_setting_gets_its_own_entry(installation):
    code = (
        "from pyitree.engine.runtime import loader\n"
        "from pyitree.engine.resampling.draws import sort_sampling_weights as kernel\n"
        "print(loader.Unit(kernel.__wrapped__).filename)"
    )
    settings = [{}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_BOUNDSCHECK": "1"}]
    assert len({run_python(code, installation, **variables).stdout for variables in settings}) == 3


@pytest.mark.parametrize(
    ("argument", "expected"),
    [("np.arange(1, dtype=np.uint32)", "IndexError"), ("np.arange(3)", "TypeError")],
)
def test_kernel_errors_are_raised_with_and_without_numba_imported(installation, argument, expected):
    code = SORT.replace("np.arange(3, dtype=np.uint32)", argument)
    for is_cached in (False, True):
        output = run_python(code, installation, NUMBA_BOUNDSCHECK="1").stderr
        assert ("pyitree: compiling" in output) != is_cached
        assert f"{expected}: sort_sampling_weights" in output


def test_the_engine_is_compiled_even_if_numba_is_disabled(installation):
    assert sort_compiles(installation, NUMBA_DISABLE_JIT="1")


def test_import_from_a_zip_archive(installation, tmp_path_factory):
    directory = tmp_path_factory.mktemp("zipped")
    archive = shutil.make_archive(directory / "library", "zip", installation)
    assert sort_compiles(directory, PYTHONPATH=archive)


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:99] + data[100:]],
    ids=["truncated", "empty", "byte removed"],
)
def test_a_corrupt_entry_is_replaced(empty_caches, corrupt):
    assert_unit_sorts()
    path = cache.get_user_directory() / SORT_UNIT.filename
    path.write_bytes(corrupt(path.read_bytes()))
    assert cache.read_entry(SORT_UNIT.filename) is None
    assert_unit_sorts()
    assert cache.read_entry(SORT_UNIT.filename)


def test_a_full_disk_leaves_a_result_and_no_file(empty_caches, monkeypatch):
    def write_partially(path, data):
        path.write_text("partial")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    assert_unit_sorts()
    assert not list(cache.get_user_directory().iterdir())


def test_the_package_directory_is_read_when_nothing_is_writable(empty_caches, monkeypatch):
    cache.write_entry(cache.PACKAGE_DIRECTORY, SORT_UNIT.filename, SORT_UNIT.compile())
    (empty_caches / "user").touch()  # a file, since permissions do not stop root
    monkeypatch.delattr(loader.Unit, "compile")
    assert_unit_sorts()


def test_precompiling_covers_every_concrete_criterion_and_removes_stale_entries(tmp_path):
    units = [unit for group in precompile.list_unit_groups() for unit in group]
    assert {Anova, Gini} <= {unit.criterion_class for unit in units}
    assert len({unit.filename for unit in units}) == len(units)
    for filename in (SORT_UNIT.filename, f"stale{cache.SUFFIX}"):
        (tmp_path / filename).touch()
    precompile.remove_stale_entries(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [SORT_UNIT.filename]


def test_precompiling_needs_only_the_build_requirements(installation):
    code = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['pandas', 'matplotlib', 'psutil', 'tqdm']))\n"
        "from pyitree.precompile import list_unit_groups\n"
        "print(len([unit.filename for group in list_unit_groups() for unit in group]))"
    )
    process = run_python(code, installation)
    assert process.returncode == 0, process.stderr
    assert int(process.stdout) == sum(map(len, precompile.list_unit_groups()))


def test_importing_loads_no_heavy_library_and_a_cached_fit_does_not_import_numba():
    fit = "pyitree.rpart('Mileage ~ Weight', pyitree.datasets.load('car.test.frame'))"
    code = (
        "import sys, pyitree\n"
        "print({'llvmlite', 'numba', 'matplotlib', 'rpy2', 'loky'} & set(sys.modules))\n"
        f"{fit}\n"
        "print('numba' in sys.modules)"
    )
    command = [sys.executable, "-c", code]
    subprocess.run(command, cwd=PACKAGE.parent, capture_output=True)  # fills an empty cache
    process = subprocess.run(command, cwd=PACKAGE.parent, capture_output=True, text=True)
    assert process.stdout == "set()\nFalse\n", process.stderr


class Scaling(NamedTuple):
    matrix: FloatMatrix
    factor: float
    is_enabled: bool


def scale_row(scaling: Scaling, row: int, weights: PredictorValues) -> tuple[int, float]:
    values = scaling.matrix[row]
    for i in range(len(values) if scaling.is_enabled else 0):
        values[i] *= scaling.factor * weights[i]
    return len(values), values[-1]


def create_readonly(array):
    array.flags.writeable = False
    return array


def call_scale_row(**changes):
    fields = {"matrix": np.arange(6.0).reshape(2, 3), "factor": 2.0, "is_enabled": True}
    scaling = Scaling(**{name: changes.pop(name, value) for name, value in fields.items()})
    arguments = {"scaling": scaling, "row": 1, "weights": create_readonly(np.ones(3))} | changes
    return loader.load_kernel(scale_row)(tuple(arguments.values()))


def test_a_kernel_takes_named_tuples_and_writes_to_the_callers_array(empty_caches):
    matrix = np.arange(6.0).reshape(2, 3)
    assert call_scale_row(matrix=matrix, factor=3, row=np.int32(1)) == (3, 15.0)
    assert matrix.tolist() == [[0, 1, 2], [9, 12, 15]]
    assert call_scale_row(is_enabled=np.False_) == (3, 5.0)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"matrix": np.ones((2, 3), np.float32)}, "scaling.matrix"),
        ({"matrix": np.ones((2, 3), np.int64)}, "scaling.matrix"),
        ({"matrix": np.ones((2, 3), ">f8")}, "scaling.matrix"),
        ({"matrix": np.ones(6)}, "scaling.matrix"),
        ({"matrix": np.ones((3, 2)).T}, "scaling.matrix"),
        ({"matrix": create_readonly(np.ones((2, 3)))}, "scaling.matrix"),
        ({"factor": "2"}, "scaling.factor"),
        ({"row": 1.0}, "row"),
        ({"weights": np.ones(6)[::2]}, "weights"),
        ({"weights": [1.0, 1.0, 1.0]}, "weights"),
        ({"scaling": None}, "scaling"),
        ({"surplus": 1}, "arguments"),
    ],
)
def test_a_kernel_rejects_arguments_of_another_type(empty_caches, changes, name):
    with pytest.raises(TypeError, match=f"scale_row: {name} must be"):
        call_scale_row(**changes)


def test_a_kernel_leaks_no_reference(empty_caches):
    matrix = np.ones((2, 3))
    count = sys.getrefcount(matrix)
    call_scale_row(matrix=matrix)
    with pytest.raises(TypeError):
        call_scale_row(matrix=matrix, row=None)
    assert sys.getrefcount(matrix) == count


def test_private_options_take_effect():
    """A function counts no references, has no wrappers, and is neither optimized nor emitted."""
    jit = pipeline.numba.njit("int64(float64[::1])", **pipeline._OPTIONS)
    (result,) = jit(lambda values: len(values[1:])).overloads.values()
    code = str(result.library._final_module)
    assert "alloca" in code
    assert not any(name in code for name in ("NRT_", "cfunc.", "cpython"))
    with pipeline.global_compiler_lock:
        assert result.library.get_pointer_to_function(result.fndesc.mangled_name) == 0


def call_with_length(address: int, values: FloatVector) -> int:
    return invoke_callback(address, values, len(values))


def test_compiled_code_can_call_python(empty_caches):
    @ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.POINTER(ctypes.c_double), ctypes.c_int64)
    def sum_values(pointer, length):
        return int(sum(pointer[:length]))

    address = ctypes.cast(sum_values, ctypes.c_void_p).value
    assert loader.load_kernel(call_with_length)((address, np.arange(5.0))) == 10
