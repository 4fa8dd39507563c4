"""The two downloads that the build needs, each pinned by its SHA-256 hash."""

from pathlib import Path

from memq.utils.downloads import download_file

MINERL_URL = (
    "https://files.pythonhosted.org/packages/08/c1/"
    "651340d34dc6a165821c8aba61903db7c5ac874827efb185e78e35086835/minerl-0.4.4.tar.gz"
)
MINERL_SHA256 = "8cdaefade9eac20177044cb87c009fe5b539ef7dd74c59f4103a8b161ae19580"

# JitPack no longer serves this Gradle plugin. This copy is hosted by a MineRL user.
MIXIN_GRADLE_URL = (
    "https://raw.githubusercontent.com/verityw/MixinGradle-dcfaf61/"
    "3200a9b704c5223639e2dc3ce7edce03c3b92126/MixinGradle/dcfaf61/MixinGradle-dcfaf61.jar"
)
MIXIN_GRADLE_SHA256 = "bfdcda4cbf23f28392384818a1417c2d6df687e15ce77530ef96381393102f8a"


def download_minerl() -> Path:
    """Return the cached path of MineRL 0.4.4's source archive, downloading it if needed."""
    hint = "download it another way and pass its path to `memq minecraft setup --from`"
    return download_file(MINERL_URL, MINERL_SHA256, "minerl-0.4.4.tar.gz", hint)


def download_mixin_gradle() -> Path:
    """Return the cached path of the MixinGradle plugin's jar, downloading it if needed."""
    hint = "try again later, or pass a built MineRL 0.4.4 to `memq minecraft setup --from`"
    return download_file(MIXIN_GRADLE_URL, MIXIN_GRADLE_SHA256, "MixinGradle-dcfaf61.jar", hint)
