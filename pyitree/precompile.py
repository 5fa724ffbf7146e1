"""Compile the engine in advance, on all cores: ``python -m pyitree.precompile``."""

import argparse
import importlib
import inspect
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from pyitree import engine
from pyitree.engine.criteria.base import Criterion
from pyitree.engine.runtime import cache, loader
from pyitree.engine.runtime.jit import KERNELS
from pyitree.resources import count_available_cpus


def list_unit_groups() -> list[list[loader.Unit]]:
    """Return every unit. Those of a group share functions, so one process should compile them."""
    modules = [
        importlib.import_module(info.name)
        for info in pkgutil.walk_packages(engine.__path__, "pyitree.engine.")
    ]
    groups: dict[object, dict[loader.Unit, None]] = {}
    units = [loader.Unit(function) for function in KERNELS]
    for module in modules:
        for member in filter(inspect.isclass, vars(module).values()):  # resolves no lazy import
            if issubclass(member, Criterion) and not inspect.isabstract(member):
                units += loader.list_entry_units(member)
    for unit in units:
        groups.setdefault(unit.criterion_class or unit.function.__module__, {})[unit] = None
    return [list(group) for group in groups.values()]


def _compile_group(index: int, directory: Path) -> None:
    for unit in list_unit_groups()[index]:
        content = cache.read_entry(unit.filename) or unit.compile()
        cache.write_entry(directory, unit.filename, content)


def compile_engine(directory: Path) -> None:
    """Write every unit to ``directory``, compiling those that no cache holds."""
    group_count = len(list_unit_groups())
    with ProcessPoolExecutor(min(count_available_cpus(), group_count)) as pool:
        list(pool.map(_compile_group, range(group_count), repeat(directory)))


def remove_stale_entries(directory: Path) -> None:
    filenames = {unit.filename for group in list_unit_groups() for unit in group}
    for path in directory.glob(f"*{cache.SUFFIX}"):
        if path.name not in filenames:
            path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser("python -m pyitree.precompile", description=__doc__)
    parser.add_argument("--user", action="store_true", help="write to the user's cache directory")
    is_user = parser.parse_args().user
    directory = cache.get_user_directory() if is_user else Path(str(cache.PACKAGE_DIRECTORY))
    try:
        compile_engine(directory)
        if not is_user:  # other installations share the user's directory
            remove_stale_entries(directory)
    except OSError as error:
        hint = "Set NUMBA_CACHE_DIR to a writable directory." if is_user else "Try --user."
        parser.exit(1, f"pyitree: cannot write to {directory}: {error}. {hint}\n")
    print(f"pyitree: the compiled engine is in {directory}")


if __name__ == "__main__":
    main()
