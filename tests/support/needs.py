import os

import pytest


def missing(reason):
    """Skips a test for want of a program or a package. In CI, that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
