"""Cached downloads, verified by SHA-256."""

from pathlib import Path

import pooch

from memq.errors import MemqError


def download_file(url: str, sha256: str, name: str, advice: str) -> Path:
    """Download `url` to `name` in the user's cache, unless it is there with the hash `sha256`.

    Return its path. `advice` is appended to the error message if the download fails.
    """
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, pooch.os_cache("memq")))
    except ValueError as error:
        raise MemqError(f"the file from {url} has the wrong SHA-256 hash") from error
    except OSError as error:
        raise MemqError(f"could not download {url} ({type(error).__name__}); {advice}") from error
