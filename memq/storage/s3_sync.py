"""Keeps a copy of a run in S3, from which another machine can resume it."""

import contextlib
import io
import logging
import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from memq.errors import InputError, MemqError
from memq.storage.run_directory import RunDirectory
from memq.storage.snapshots import read_progress
from memq.utils.files import open_atomic, write_atomic

_logger = logging.getLogger(__name__)

# Uploads are atomic, so the previous snapshot is not needed. A run can resume without its replay.
_SYNCED_NAME = re.compile(
    r"run\.json|config\.yaml|metrics\.jsonl|evaluation\.json|tensorboard/events[\w.-]+"
    r"|task/[^/]+\.yaml|checkpoints/(best|last|resume)\.safetensors"
)
_METADATA_NAMES = ("run.json", "config.yaml")
_SNAPSHOT_NAME = "checkpoints/resume.safetensors"


class S3Sync:
    """The copy at `uri`, which has the form `s3://BUCKET/PREFIX`. Names are relative to a run."""

    def __init__(self, uri: str) -> None:
        try:
            import boto3
            from botocore.config import Config
        except ImportError:
            raise MemqError(
                'sync_uri needs boto3: pip install ".[cluster]" in the checkout'
            ) from None
        self.uri = uri
        self._bucket, _, prefix = uri.removeprefix("s3://").rstrip("/").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        with self._explain_errors():
            config = Config(connect_timeout=10, retries={"mode": "standard"})
            self._s3 = boto3.Session().client("s3", config=config)
        self._synced_versions: dict[str, tuple[int, int]] = {}
        self._uploader = ThreadPoolExecutor(1)
        self._last_upload = Future[None]()
        self._last_upload.set_result(None)

    def download_metadata(self, run: RunDirectory) -> bool:
        """Download `run.json` and `config.yaml` into `run`. Return False if S3 holds no run."""
        if names := self._list_names():
            for name in _METADATA_NAMES:
                self._download_file(name, run.path)
        return bool(names)

    def pull(self, run: RunDirectory) -> None:
        """Download the copy into `run`, unless `run` has at least as many updates."""
        if not (names := self._list_names(run)):
            return
        with self._explain_errors():
            record = self._read_record()
            has_snapshot = _SNAPSHOT_NAME in names
            head = (
                self._s3.head_object(**self._get_object_args(_SNAPSHOT_NAME))
                if has_snapshot
                else {}
            )
        if run.exists():
            if record != run.record_file.read_bytes():
                raise InputError(
                    f"{self.uri} holds another run than {run.path}; use another sync_uri"
                )
            remote_update_count = int(head.get("Metadata", {}).get("updates", 0))
            if run.get_checkpoint_path("last").exists() and remote_update_count <= _count_updates(
                run
            ):
                return
        _logger.info(f"Fetching the run from {self.uri}.")
        run.evaluation_file.unlink(missing_ok=True)
        write_atomic(run.record_file, record)
        for name in sorted(names, key=_get_transfer_order):
            self._download_file(name, run.path)
            self._synced_versions[name] = _get_version(run.path / name)

    def push(self, run: RunDirectory, in_background: bool = False) -> None:
        """Upload the files of `run` that have changed.

        With `in_background`, return at once, and log a failure at the next call.
        """
        if not in_background:
            self._uploader.submit(self._upload_changes, run).result()
        elif self._last_upload.done():
            if error := self._last_upload.exception():
                _logger.warning(f"An upload to S3 failed. Retrying: {error}")
            self._last_upload = self._uploader.submit(self._upload_changes, run)

    def _upload_changes(self, run: RunDirectory) -> None:
        all_names = (path.relative_to(run.path).as_posix() for path in run.path.rglob("*"))
        names = filter(_SYNCED_NAME.fullmatch, all_names)
        changes = {}
        # The snapshot is read first and sent last, so the uploaded metrics always cover it.
        for name in sorted(names, key=lambda name: name != _SNAPSHOT_NAME):
            with contextlib.suppress(FileNotFoundError):
                version = _get_version(run.path / name)
                if version != self._synced_versions.get(name):
                    metadata = (
                        {"updates": str(_count_updates(run))} if name == _SNAPSHOT_NAME else {}
                    )
                    changes[name] = version, (run.path / name).read_bytes(), {"Metadata": metadata}
        for name in sorted(changes, key=_get_transfer_order):
            version, data, options = changes[name]
            with self._explain_errors():
                self._s3.upload_fileobj(
                    io.BytesIO(data), **self._get_object_args(name), ExtraArgs=options
                )
            self._synced_versions[name] = version

    def _list_names(self, local_run: RunDirectory | None = None) -> list[str]:
        """Return the names of the run's files in S3. Refuse files that are not a complete run."""
        with self._explain_errors():
            paginator = self._s3.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=self._prefix)
            items = (item for page in pages for item in page.get("Contents", ()))
            all_names = (item["Key"].removeprefix(self._prefix) for item in items)
            names = list(filter(_SYNCED_NAME.fullmatch, all_names))
            if not names or set(_METADATA_NAMES) <= set(names):
                return names
            # The first upload of `local_run` may have been interrupted after one file.
            is_partial = names == ["run.json"] and local_run and local_run.exists()
            if (
                local_run
                and is_partial
                and self._read_record() == local_run.record_file.read_bytes()
            ):
                return []
        raise InputError(f"{self.uri} has a {names[0]}, but no complete run; use another sync_uri")

    def _read_record(self) -> bytes:
        return self._s3.get_object(**self._get_object_args("run.json"))["Body"].read()

    def _download_file(self, name: str, directory: Path) -> None:
        (directory / name).parent.mkdir(exist_ok=True)
        with self._explain_errors(), open_atomic(directory / name) as file:
            self._s3.download_fileobj(**self._get_object_args(name), Fileobj=file)

    def _get_object_args(self, name: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    @contextlib.contextmanager
    def _explain_errors(self) -> Iterator[None]:
        """Convert the errors of boto3 and its dependencies, which share no base class."""
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.parsers import ResponseParserError
        from s3transfer.exceptions import RetriesExceededError, S3DownloadFailedError

        try:
            yield
        except RetriesExceededError as error:
            cause = f"a download was interrupted repeatedly; last error: {error.last_exception}"
        except (BotoCoreError, ClientError, ResponseParserError, S3DownloadFailedError) as error:
            cause = str(error)
        else:
            return
        raise MemqError(f"cannot use sync_uri={self.uri}: {' '.join(cause.split())}") from None


def _get_transfer_order(name: str) -> tuple[bool, ...]:
    """Put the metadata first and the snapshot last, so that an interrupted transfer is repeated."""
    return name != "run.json", name not in _METADATA_NAMES, name == _SNAPSHOT_NAME


def _get_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _count_updates(run: RunDirectory) -> int:
    progress = read_progress(run.path / _SNAPSHOT_NAME)
    return progress.counters.updates if progress else 0
