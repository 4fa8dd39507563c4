"""Diagnoses a failed Gradle run from its output."""

import re
from typing import NamedTuple

_LOCAL_CAUSE_BY_PATTERN = {
    "No space left on device": "the disk is full",
    "OutOfMemoryError|Could not reserve enough space": "Java ran out of memory",
    r"tools\.jar": "`java` is not part of a JDK; set JAVA_HOME to JDK 8",
}
_DOWNLOAD_ERROR_PATTERN = (
    r"Could not (GET|HEAD|get resource|download) |HTTP response code|Premature (end|EOF)|timed out"
    r"|Connection (reset|refused)|(UnknownHost|Connect|NoRouteToHost|Socket|SSL\w*)Exception"
)
_URL_HOST_PATTERN = r"https?://(?:[^/\s@]*@)?([\w.-]*\w)"
_SOCKET_HOST_PATTERN = r"(?:UnknownHostException:|Connect to) ([\w.-]*\w)"
_PREBUILT_HINT = "pass a built MineRL 0.4.4 to --from"
_FORK_HINT = "select another fork of ForgeGradle, such as --forge-gradle-owner MineDojo"


class GradleFailure(NamedTuple):
    cause: str
    hint: str = ""
    is_retryable: bool = False


def diagnose_failure(output: str) -> GradleFailure:
    """Return the known cause that matches the error report in `output`, or else its last line.

    Gradle's wrapper prints a stack trace instead of a report, so then all of `output` is searched.
    """
    report = output.rpartition("* What went wrong:")[2].partition("* Try:")[0]
    for pattern, cause in _LOCAL_CAUSE_BY_PATTERN.items():
        if re.search(pattern, report):
            return GradleFailure(cause)

    hosts = _find_hosts(report)
    hint = f"{_FORK_HINT}, or {_PREBUILT_HINT}" if _names_fork(report) else _PREBUILT_HINT
    if re.search(_DOWNLOAD_ERROR_PATTERN, report):
        task = re.search(r"for task '(\S+)'", report)
        origin = f" from {hosts}" if hosts else f" in the task {task[1]}" if task else ""
        hint = f"try again later, or {hint}. If you use a proxy, set it in GRADLE_OPTS"
        return GradleFailure(f"a download{origin} failed", hint, is_retryable=True)
    if dependency := re.search(
        r"Could not (?:find|resolve) .*?([\w.-]+:[\w.-]+:[\w.-]*\w)", report
    ):
        return GradleFailure(f"{dependency[1]} was not found on {hosts or 'any host'}", hint)
    last_line = report.strip().rpartition("\n")[2].strip(" >.")
    return GradleFailure(last_line or "it was killed, or printed nothing")


def _find_hosts(report: str) -> str:
    """Return the distinct hosts that `report` names, including a proxy, separated by commas."""
    hosts = re.findall(_URL_HOST_PATTERN, report) + re.findall(_SOCKET_HOST_PATTERN, report)
    return ", ".join(dict.fromkeys(hosts))


def _names_fork(report: str) -> bool:
    """Return whether `report` has the Maven coordinates of a ForgeGradle fork on JitPack."""
    return bool(re.search(r"com\.github\.[\w-]+:forgegradle", report, re.IGNORECASE))
