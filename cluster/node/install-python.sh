#!/usr/bin/env bash
# Installs the project's Python on Ubuntu from the deadsnakes PPA, with the headers that Triton needs.
set -euo pipefail
cd "$(dirname "$0")/.."

python=python$(<.python-version)
attempt_count=10
delay_seconds=30

# On a new instance, automatic updates hold apt's locks. The lock timeout covers the installation,
# but not the index update that add-apt-repository runs, so both commands are retried.
for ((attempt = 1; attempt <= attempt_count; attempt++)); do
    if ((attempt > 1)); then
        echo "apt failed. Attempt $attempt of $attempt_count starts in $delay_seconds s." >&2
        sleep "$delay_seconds"
    fi
    # The index update also fails if an unrelated repository is down, so still try to install.
    sudo add-apt-repository --yes ppa:deadsnakes/ppa || echo "add-apt-repository failed." >&2
    if sudo apt-get -o DPkg::Lock::Timeout=600 install --yes "$python-dev" "$python-venv"; then
        exit 0
    fi
done
echo "memq: error: on $HOSTNAME, apt could not install $python in $attempt_count attempts" >&2
exit 1
