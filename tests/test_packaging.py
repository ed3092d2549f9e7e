"""Each way to install gives a compiled product that runs outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.needs import missing

ROOT = Path(__file__).parent.parent
ENVIRONMENT = {**os.environ, "PYTHONPATH": ""}


def run(*command, cwd, **variables):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def checkout(tmp_path):
    """The source alone, as a new clone has it."""
    ignored = shutil.ignore_patterns(".*", "build", "dist", "__pycache__", "*.egg-info", "*.so", "*.pyd")
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)


@pytest.mark.parametrize("way", ["folder", "sdist", "git"])
def test_an_installed_product_runs_elsewhere(way, checkout, tmp_path):
    source = checkout
    if way == "sdist":  # `build` makes the wheel from the sdist
        run(sys.executable, "-m", "build", "--no-isolation", cwd=checkout)
        (source,) = (checkout / "dist").glob("*.whl")
    elif way == "git":
        if not shutil.which("git"):
            missing("needs git")
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m source"):
            run("git", *command.split(), cwd=checkout)
        source = f"git+{checkout.as_uri()}"
    target = tmp_path / "installed"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        target,
        source,
        cwd=tmp_path,
    )
    shutil.rmtree(checkout)
    arguments = ["extract", "--job", "stackexchange-posts", ROOT / "examples/posts.xml", "--quiet"]
    done = run(sys.executable, target / "bin/recordreaders", *arguments, cwd=tmp_path, PYTHONPATH=str(target))
    assert len(done.stdout.splitlines()) == 11 and done.stderr == ""
    ask = "from recordreaders.scan.native import core; print(core.__file__)"
    assert run(sys.executable, "-c", ask, cwd=tmp_path, PYTHONPATH=str(target)).stdout.startswith(
        f"{target}/recordreaders/scan/_"
    )


def test_a_checkout_that_is_not_compiled_says_so_and_works(checkout):
    done = run(sys.executable, "-m", "recordreaders", "extract", "examples/posts.xml", cwd=checkout)
    assert len(done.stdout.splitlines()) == 11 and "python setup.py build_ext --inplace" in done.stderr
