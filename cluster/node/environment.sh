# shellcheck shell=bash
# Sourced before `ray start`. Ray's daemons pass these settings on to every job and actor.

# The Docker image has no such directory; its Python is already on the PATH.
export PATH=~/memq-cluster/venv/bin:$PATH

# With usage stats disabled, Ray still sends one report that says so. Point it at a closed port.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

# The default autoscaler never starts the workers of a `local` provider.
export RAY_enable_autoscaler_v2=0

# Allow different patch releases, such as Python 3.14.2 and 3.14.8, in one cluster.
export RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor

# By default, `ray job stop` kills a run after 3 seconds, while it is still saving.
export RAY_JOB_STOP_WAIT_TIME_S=120

# Ray marks a node dead after five failed health checks, 3 seconds apart. This timeout makes that
# 30 seconds instead of 65. Until then, Ray may schedule a lost actor's replacement on the node.
export RAY_health_check_timeout_ms=3000

# The default limit of 1,024 open files is too low for a head with hundreds of actors.
ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard
