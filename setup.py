"""Compile the scanner.

The modules of recordreaders/scan/core are joined into one and handed to Cython, because the C
compiler inlines only within one translation unit and Cython shares C functions between modules
only through .pxd files.
"""

import ast
import copy
import graphlib
import hashlib
import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

CORE = Path("recordreaders/scan/core")
JOINED = Path("build/joined/_compiled.py")
DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}


class Joiner(ast.NodeTransformer):
    """Applies the rules in recordreaders/scan/core/__init__.py."""

    def __init__(self) -> None:
        self.constants: dict[str, ast.expr] = {}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.level or node.module in ("__future__", "dataclasses") else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        self.generic_visit(node)
        if ast.unparse(node.annotation) != "Final" or node.value is None:
            return node
        self.constants[ast.unparse(node.target)] = node.value
        return None

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if "dataclass" not in map(ast.unparse, node.decorator_list):
            return self.generic_visit(node)
        members = [member for member in node.body if isinstance(member, ast.AnnAssign)]
        listed = ", ".join(f"{ast.unparse(member.target)}={ast.unparse(member.annotation)}" for member in members)
        return ast.parse(f"{node.name} = cython.struct({listed})").body[0]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if "nogil" in map(ast.unparse, node.decorator_list):
            node.decorator_list.append(ast.parse("cython.exceptval(check=False)", mode="eval").body)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return copy.deepcopy(self.constants.get(node.id, node))


def join_core() -> str:
    sources = {path.stem: path.read_text("utf-8") for path in sorted(CORE.glob("*.py"))}
    trees = {name: ast.parse(source) for name, source in sources.items()}
    imports = {
        name: [node.module for node in tree.body if isinstance(node, ast.ImportFrom) and node.level]
        for name, tree in trees.items()
    }
    joiner = Joiner()
    parts = [ast.unparse(joiner.visit(trees[name])) for name in graphlib.TopologicalSorter(imports).static_order()]
    digest = hashlib.sha256("".join(sources.values()).encode()).hexdigest()
    text = "\n".join(["from __future__ import annotations", *parts, f"SOURCE_DIGEST = {digest!r}", ""])
    JOINED.parent.mkdir(parents=True, exist_ok=True)
    if not JOINED.exists() or JOINED.read_text("utf-8") != text:
        JOINED.write_text(text, "utf-8")
    return str(JOINED)


# -O3 turns on the vectoriser, which the marking pass is written for.
flags = [] if os.name == "nt" else ["-O3", "-g0"]
scanner = Extension("recordreaders.scan._compiled", [join_core()], extra_compile_args=flags)
setup(
    ext_modules=cythonize([scanner], compiler_directives=DIRECTIVES, quiet=True),
    packages=[*find_packages(include=["recordreaders*"]), "recordreaders.conf"],
    package_dir={"recordreaders.conf": "conf"},
    package_data={"recordreaders": ["py.typed"], "recordreaders.conf": ["*"]},
)
