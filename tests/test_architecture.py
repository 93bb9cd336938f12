"""The rules of the tree: small folders, no import cycle, and one module that knows Brian2's internals."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]
PACKAGES = ("classifier", "spiking", "experiments")
SOURCES = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]


def test_no_folder_has_more_than_sixteen_modules():
    sizes = Counter(str(path.parent.relative_to(ROOT)) for path in SOURCES)
    assert sizes.keys() >= set(PACKAGES)
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}


def test_no_import_goes_round_in_a_cycle():
    """Those inside functions and those for type checking count too. A `CycleError` names the modules."""
    graph = grimp.build_graph(*PACKAGES, exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(SOURCES)


def test_only_the_runtime_module_reaches_into_brian2():
    inside = re.compile(r"(from|import|import_module\(\")\s*brian2\.|\.variables\[")
    reaching = [path.relative_to(ROOT).as_posix() for path in SOURCES if inside.search(path.read_text("utf-8"))]
    assert reaching == ["spiking/brian/runtime.py"]
