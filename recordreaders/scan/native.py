"""Chooses between the compiled scanner and its source, which is the same code."""

import importlib
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recordreaders.scan import core
else:
    try:
        core = importlib.import_module("recordreaders.scan._compiled")
    except ModuleNotFoundError:
        warnings.warn(
            "the scanner is not compiled, and so is hundreds of times slower. This is a checkout: build it with"
            " `python setup.py build_ext --inplace`, or run from another folder to use an installed recordreaders.",
            RuntimeWarning,
            stacklevel=1,
        )
        core = importlib.import_module("recordreaders.scan.core")

__all__ = ["core"]
