# Sourced by the other scripts. Goes to the project's root, and installs the project in .venv there.
# `install_project EXTRAS` does nothing if the dependencies and the scanner are as they were last time.
set -eu
cd "$(dirname "$0")/.."

install_project() {
    [ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
    PATH="$PWD/.venv/bin:$PATH"
    wanted=$(cat pyproject.toml setup.py recordreaders/scan/core/*.py | cksum)
    if [ "$wanted" != "$(cat ".venv/installed-$1" 2>/dev/null)" ] || ! ls recordreaders/scan/_compiled.* >/dev/null 2>&1; then
        echo "Installing into .venv and compiling the scanner..." >&2
        python -m pip install --quiet --disable-pip-version-check --editable ".${1:+[$1]}" >&2
        echo "$wanted" >".venv/installed-$1"
    fi
}
