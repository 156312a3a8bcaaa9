"""Rules of the source that its linters do not know."""

import ast
from collections import Counter
from pathlib import Path

import raostat


def test_a_constant_has_one_definition():
    names = Counter(
        name.id
        for path in Path(raostat.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.Assign)
        for name in ast.walk(node.targets[0])
        if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store) and name.id.isupper()
    )
    assert names["TINY"] == 1
    assert [name for name, count in names.items() if count > 1] == []
