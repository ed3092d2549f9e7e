import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Fixtures that start servers live beside the helpers that they share.
pytest_plugins = [f"support.{path.stem}" for path in sorted((ROOT / "tests/support").glob("*_fixtures.py"))]


def pytest_configure(config):
    """Compile the scanner in place, unless that has been done for this source."""
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    if hasattr(config, "workerinput"):
        return
    sources = "".join(path.read_text("utf-8") for path in sorted((ROOT / "recordreaders/scan/core").glob("*.py")))
    ask = "from recordreaders.scan.native import core; print(core.SOURCE_DIGEST)"
    built = subprocess.run([sys.executable, "-c", ask], cwd=ROOT, capture_output=True, text=True).stdout.strip()
    if built != hashlib.sha256(sources.encode()).hexdigest():
        subprocess.run([sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"], cwd=ROOT, check=True)


@pytest.fixture(params=["compiled", "portable", "uncompiled"])
def scanner(request, monkeypatch):
    """Runs a test on the best build of the scanner, on the one for any processor, and on its source."""
    from recordreaders.scan import _compiled
    from recordreaders.scan import core as source
    from recordreaders.scan.native import core

    assert core is not source
    for name in source.__all__:
        build = {"compiled": core, "portable": _compiled, "uncompiled": source}[request.param]
        monkeypatch.setattr(core, name, getattr(build, name))
    return request.param


@pytest.fixture
def write(tmp_path):
    """Writes a file in the test's folder, and returns its path."""

    def write(content, name="input.xml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a process of its own, in the test's folder."""

    def cli(*arguments, status=0, stdin=b""):
        command = [sys.executable, "-m", "recordreaders", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, timeout=300)
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert "Traceback" not in done.err, done.err
        assert done.returncode == status, done.err
        return done

    return cli


@pytest.fixture(scope="session")
def public_data():
    """Real public files, which are not ours to ship."""
    folder = os.environ.get("RECORDREADERS_DATA")
    if not folder:
        pytest.skip("set RECORDREADERS_DATA to a folder of public dumps, listed in its SOURCES.tsv")
    return Path(folder)
