"""`S3Sync` against a loopback server that truncates its responses."""

import http.server
import re
import threading
from urllib.parse import urlsplit

import pytest

from memq.errors import MemqError
from memq.storage.run_directory import RunDirectory
from memq.storage.s3_sync import S3Sync
from tests.support.commands import run_memq
from tests.support.s3 import configure_boto3

LISTING = (
    b"<ListBucketResult>\n<Contents><Key>run/run.json</Key></Contents>\n"
    b"<Contents><Key>run/config.yaml</Key></Contents>\n</ListBucketResult>"
)


class TruncatingHandler(http.server.BaseHTTPRequestHandler):
    """Sends half of each object. The bucket `bad-listing` also sends half of its listing."""

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", "100")
        self.send_header("ETag", '"1"')
        self.end_headers()

    def do_GET(self):
        url = urlsplit(self.path)
        if "list-type" in url.query:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(LISTING[:70] if url.path == "/bad-listing" else LISTING)
        else:
            self.do_HEAD()
            self.wfile.write(bytes(50))

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), TruncatingHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        configure_boto3(f"http://127.0.0.1:{server.server_port}", monkeypatch)
        yield
        server.shutdown()


def test_train_reports_truncated_download_in_one_line(tmp_path):
    command = "train i-maze --preset debug --out run device=cpu sync_uri=s3://results/run"
    result = run_memq(*command.split(), cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "cannot use sync_uri=s3://results/run: a download was interrupted" in line
    assert re.search(r"last error: .*\b50\b", line)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("bucket", ["results", "bad-listing"])
def test_pull_reports_truncated_response_and_writes_nothing(bucket, tmp_path):
    with pytest.raises(MemqError, match=rf"\Acannot use sync_uri=s3://{bucket}/run: .*\Z"):
        S3Sync(f"s3://{bucket}/run").pull(RunDirectory(tmp_path))
    assert not list(tmp_path.iterdir())
