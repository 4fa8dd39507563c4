#!/usr/bin/env bash
# PID 1 of a machine in network.py: boot.sh DIRECTORY ADDRESS SHARED_DIRECTORY...
# Each SHARED_DIRECTORY stays visible, even if it is under the /tmp that the machine replaces.
set -euo pipefail
directory=$1
address=$2
shift 2

hostname "$(basename "$directory")"
ip link set lo up
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd "$HOME"
mount --bind "$directory/home" "$HOME"

for shared in "$@"; do
    if [[ $shared == /tmp/* ]]; then
        mkdir -p "$directory$shared"
        mount --bind "$shared" "$directory$shared"
    fi
done
mount --rbind "$directory/tmp" /tmp

# With no default route, Ray resolves the hostname to find its address.
printf '127.0.0.1 localhost\n%s %s\n' "$address" "$(hostname)" >/run/hosts
sed "s|^root:.*|root:*:0:0::$HOME:/bin/bash|" /etc/passwd >/run/passwd
mount --bind /run/hosts /etc/hosts
mount --bind /run/passwd /etc/passwd

ssh-keygen -q -t ed25519 -N '' -f /run/host_key
"$(command -v sshd)" -f /dev/null -h /run/host_key -o StrictModes=no -o PasswordAuthentication=no

echo booted
# The machine shuts down when its stdin closes, so it exits even if the test is killed.
cat >/dev/null
