#!/usr/bin/env bash
# Installs the checkout that `ray up` has copied to this node, into a virtual environment.
#   install.sh [PYTHON]
set -euo pipefail
cd "$(dirname "$0")/.."

exit_with_error() {
    echo "memq: error: on $HOSTNAME, $1" >&2
    exit 1
}

required_version=$(<.python-version)
python=${1:-python$required_version}
command -v "$python" >/dev/null ||
    exit_with_error "$python was not found; install it, with its venv module"
version=$("$python" -c 'import sys; print(*sys.version_info[:2], sep=".")')
[[ $version == "$required_version" ]] ||
    exit_with_error "$python is Python $version, but memq needs $required_version"

if [[ ! -x venv/bin/python$version || ! -x venv/bin/pip ]]; then
    "$python" -m venv --clear venv
fi
pip_install=(venv/bin/pip install --quiet --constraint constraints.txt)
if ! nvidia-smi &>/dev/null; then
    # PyPI's build includes gigabytes of CUDA libraries, which would delay every new worker.
    "${pip_install[@]}" --index-url https://download.pytorch.org/whl/cpu torch ||
        echo "PyTorch's CPU build is unavailable; using the build from PyPI." >&2
fi
"${pip_install[@]}" '.[cluster]'

# `ray exec` and `ray down` run in a login shell. Add only `memq` and `ray` to its PATH, so that
# its `python` is still the user's.
mkdir -p bin
ln -sf ../venv/bin/{memq,ray} bin/
path_line="PATH=$(printf %q "$PWD/bin"):\$PATH"
grep -qsFx "$path_line" ~/.bashrc || printf '\n%s\n' "$path_line" >>~/.bashrc
