"""Imports run one way, between packages and between modules."""

import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# What each part may import, beside all that those may. Lower parts come first.
USES = {
    "errors": [],
    "_tracing": [],
    "_invalid": ["errors"],
    "_ops": ["_invalid"],
    "_proto": ["_ops"],
    "_array": ["_ops"],
    "_wire": ["_ops"],
    "_engine": ["_wire"],
    "_cluster": ["_engine"],
    "_eager": ["_array", "_cluster", "_proto", "_tracing"],
    "_tf": ["_array", "_proto"],
    "_plan": ["_tf", "_tracing"],
    "_graph": ["_eager", "_plan"],
    "actorflow": ["_graph"],
    "actorflow_workers": ["_eager", "_plan"],
    "_cli": ["_graph", "actorflow_workers"],
    "__main__": ["_cli"],
}
PARTS_OF_THE_NAMESPACE = {"fft", "linalg", "nn", "random"}

# Public methods that make an object of a higher part. What they import is loaded only when they are called.
UPWARDS = {
    ("actorflow._eager.session", "actorflow._graph.builder"),
    ("actorflow._cluster.cluster", "actorflow._cluster.on_ray"),
    ("actorflow._cluster.on_ray", "actorflow_workers.daemon.hosted"),
}


def part_of(module):
    package, *rest = module.split(".")
    if package != "actorflow" or not rest:
        return package
    return "_array" if rest[0] in PARTS_OF_THE_NAMESPACE else rest[0]


def statements(node, *, for_types):
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif for_types or not (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from statements(child, for_types=for_types)


def imports(trees, *, for_types):
    """Each importing module, with the module of ours that it imports and the name that it takes, if any."""
    for module, tree in trees.items():
        for statement in statements(tree, for_types=for_types):
            for alias in statement.names:
                source = getattr(statement, "module", None)
                whole = f"{source}.{alias.name}" if source else alias.name
                if whole in trees:
                    yield module, whole, ""
                elif source in trees:
                    yield module, source, alias.name


@pytest.fixture(scope="module")
def trees():
    found = {}
    for package in (ROOT / "actorflow", ROOT / "workers" / "actorflow_workers"):
        for path in package.rglob("*.py"):
            name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            found[name.removesuffix(".__init__")] = ast.parse(path.read_text())
    return found


def test_each_part_imports_only_those_below_it(trees):
    allowed = {}
    for part, used in USES.items():
        allowed[part] = {part}.union(*[allowed[lower] for lower in used])
    edges = {(module, source) for module, source, _ in imports(trees, for_types=True)}
    assert edges >= UPWARDS
    assert {edge for edge in edges - UPWARDS if part_of(edge[1]) not in allowed[part_of(edge[0])]} == set()


def test_modules_import_each_other_in_no_cycle(trees):
    sorter = graphlib.TopologicalSorter()
    for module, source, _ in imports(trees, for_types=False):
        if source != module and (module, source) not in UPWARDS:
            sorter.add(module, source)
    order = list(sorter.static_order())  # raises, and names the cycle, if there is one
    assert order.index("actorflow._ops.table") < order.index("actorflow._graph.session")


def test_no_module_takes_a_private_name_from_another(trees):
    taken = imports(trees, for_types=True)
    assert [each for each in taken if each[2].startswith("_") and not each[2].endswith("__")] == []
