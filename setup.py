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
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

CORE = Path("recordreaders/scan/core")
JOINED = Path("build/joined")
AVX2 = ["-mavx2", "-mbmi", "-mbmi2"]  # processors have these together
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
    return "\n".join(["from __future__ import annotations", *parts, f"SOURCE_DIGEST = {digest!r}", ""])


def scanner(name: str, source: str, flags: list[str]) -> Extension:
    path = JOINED / f"{name}.py"
    JOINED.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text("utf-8") != source:
        path.write_text(source, "utf-8")
    # -O3 turns on the vectoriser, which the marking pass is written for.
    flags = ["/arch:AVX2"] * bool(flags) if os.name == "nt" else ["-O3", "-g0", *flags]
    return Extension(f"recordreaders.scan.{name}", [path.as_posix()], extra_compile_args=flags)


# The same source again for processors with wider vectors; scan/native.py chooses.
builds = {"_compiled": []} | ({"_avx2": AVX2} if sysconfig.get_platform().endswith(("x86_64", "amd64")) else {})
scanners = [scanner(name, join_core(), flags) for name, flags in builds.items()]
setup(
    ext_modules=cythonize(scanners, compiler_directives=DIRECTIVES, quiet=True),
    options={"build_ext": {"parallel": len(scanners)}},
    packages=[*find_packages(include=["recordreaders*"]), "recordreaders.conf"],
    package_dir={"recordreaders.conf": "conf"},
    package_data={"recordreaders": ["py.typed"], "recordreaders.conf": ["*"]},
)
