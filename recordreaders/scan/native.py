"""Chooses among the builds of the scanner, and its source. They are all the same code."""

import importlib
import warnings
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pyarrow as pa

__all__ = ["core"]


def _best_build() -> str:
    if pa.runtime_info().detected_simd_level in ("avx2", "avx512") and find_spec("recordreaders.scan._avx2"):
        return "_avx2"
    if find_spec("recordreaders.scan._compiled"):
        return "_compiled"
    warnings.warn(
        "the scanner is not compiled, and so is hundreds of times slower. This is a checkout: build it with"
        " `python setup.py build_ext --inplace`, or run from another folder to use an installed recordreaders.",
        RuntimeWarning,
        stacklevel=1,
    )
    return "core"


if TYPE_CHECKING:
    from recordreaders.scan import core
else:
    core = importlib.import_module(f"recordreaders.scan.{_best_build()}")
