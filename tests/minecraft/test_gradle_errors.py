"""The diagnosis of Gradle's error reports."""

import pytest

from memq.minecraft.install.gradle_errors import diagnose_failure

FORK = "com.github.brandonhoughton:ForgeGradle:FG_2.2_patched-SNAPSHOT"


def diagnose_report(report):
    return diagnose_failure(
        "Download https://earlier.example/a.pom timed out\n"
        f"* What went wrong:\n{report}\n\n"
        "* Try:\nRun with --info\n\n* Get more help at https://help.gradle.org\n"
    )


@pytest.mark.parametrize(
    ("report", "origin"),
    [
        ("> Could not HEAD 'https://jitpack.io/a.pom'.\n  > Read timed out", "from jitpack.io"),
        (
            "> Could not GET 'https://a.example/b'. Received status code 522 from server\n"
            "> Could not GET 'https://user:secret@b.example:8443/b'.",
            "from a.example, b.example",
        ),
        (
            "> Could not GET 'https://a.example/b'.\n  > Connect to proxy:3128 [proxy/10.0.0.1]",
            "from a.example, proxy",
        ),
        ("> java.net.UnknownHostException: launcher.mojang.com", "from launcher.mojang.com"),
        (
            "> Server returned HTTP response code: 503 for URL: http://a.example/client.jar",
            "from a.example",
        ),
        (
            "Execution failed for task ':downloadClient'.\n> Connection reset",
            "in the task :downloadClient",
        ),
    ],
)
def test_download_error_names_host_and_is_retryable(report, origin):
    failure = diagnose_report(report)
    assert (failure.cause, failure.is_retryable) == (f"a download {origin} failed", True)
    assert "--forge-gradle-owner" not in failure.hint


def test_missing_fork_names_dependency_hosts_and_option():
    failure = diagnose_report(
        "> Could not resolve all artifacts for configuration ':classpath'.\n"
        f"   > Could not find {FORK}.\n"
        "     Searched in the following locations:\n"
        "       - file:/game/memq-maven/maven-metadata.xml\n"
        "       - https://jitpack.io/maven-metadata.xml\n"
        "       - https://jitpack.io/ForgeGradle.pom\n"
    )
    assert (failure.cause, failure.is_retryable) == (f"{FORK} was not found on jitpack.io", False)
    assert "--forge-gradle-owner" in failure.hint


def test_full_disk_during_download_is_not_retryable():
    failure = diagnose_report("> Could not get resource 'https://a/b'.\n> No space left on device")
    assert (failure.cause, failure.is_retryable) == ("the disk is full", False)
