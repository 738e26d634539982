"""What import-linter's layers do not say: no circle of files, and no crowded folder."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts): path for path in SOURCE.rglob("*.py")
}


def imports(path):
    """Every module that a file names, also inside functions and for types alone."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def test_no_files_import_each_other_in_a_circle():
    graph = {name: FILES.keys() & set(imports(path)) for name, path in FILES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(FILES)


def test_no_folder_has_more_than_twenty_files():
    tests = [path for path in Path(__file__).parent.rglob("*.*") if path.suffix != ".pyc"]
    sizes = Counter(path.parent for path in [*FILES.values(), *tests])
    assert {folder: size for folder, size in sizes.items() if size > 20} == {}
