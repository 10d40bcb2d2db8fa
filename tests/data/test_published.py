"""Public datasets by name, against a server on loopback and synthetic files."""

import hashlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import wdes_research as wdes
from wdes_research.data.published.catalogue import CATALOGUE, STATISTICS

COLUMNS = ["Image", "Split", "Height", "Width", "Unlabeled", "a b", "a b", "c", "c"]
ROWS = [["v1_0.png", "ds", 10, 20, 50, 1, 49.99, 1, 0], ["v2_0.png", "ds", 10, 20, 0, 0, 0, 2, 100]]
CONTENT = json.dumps({"columns": COLUMNS, "data": ROWS}).encode()


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(self.server.content)

    own = HTTPServer(("127.0.0.1", 0), Handler)
    own.content = CONTENT
    threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
    files = {STATISTICS: hashlib.sha256(CONTENT).hexdigest()}
    monkeypatch.setitem(CATALOGUE, "cholecseg8k", replace(CATALOGUE["cholecseg8k"], files=files))
    monkeypatch.setenv("WDES_DOWNLOADS", f"http://127.0.0.1:{own.server_port}/")
    monkeypatch.setenv("WDES_CACHE", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("WDES_DATA", raising=False)
    yield own
    own.shutdown()
    own.server_close()


def test_a_download_becomes_counts_and_is_kept(server):
    data = wdes.datasets.load("cholecseg8k")
    assert data.counts.tolist() == [[100, 1], [0, 200]] and data.classes == ("a_b", "c")
    assert data.metadata["group"].tolist() == ["v1", "v2"] and "approximate" in data.notes[0]
    server.content = b""
    assert wdes.load("dataset:cholecseg8k").hash == data.hash


@pytest.mark.parametrize(
    ("content", "message"), [(CONTENT.replace(b"50", b"51"), "checksum"), (CONTENT[:9], "download")]
)
def test_a_changed_or_cut_file_is_not_kept(server, content, message):
    server.content = content
    with pytest.raises(wdes.WdesError, match=message):
        wdes.datasets.load("cholecseg8k")
    server.content = CONTENT
    assert len(wdes.datasets.load("cholecseg8k")) == 2


def test_no_network_names_the_remedy(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(wdes.WdesError, match="WDES_DOWNLOADS"):
        wdes.datasets.load("cholecseg8k")


@pytest.mark.parametrize("name", wdes.datasets.names())
def test_the_public_files_give_the_known_tables(real, name, tmp_path, monkeypatch):
    known, mirror = wdes.datasets.load(name), real / "downloads"
    if name == "camvid11":
        (mirror := tmp_path).joinpath(name).mkdir()
        for part in ("train", "val", "test"):
            (mirror / name / f"{part}.txt").symlink_to(real / f"downloads/{name}/{part}.txt")
            (mirror / name / f"{part}annot").symlink_to(real / "masks/camvid11")
    monkeypatch.delenv("WDES_DATA")
    monkeypatch.setenv("WDES_DOWNLOADS", str(mirror))
    data = wdes.datasets.load(name)
    assert (sorted(data.ids), data.classes) == (sorted(known.ids), known.classes)
    data = data.subset(data.index.get_indexer(known.index))
    assert data.metadata.to_numpy().tolist() == known.metadata.to_numpy().tolist()
    assert abs(data.counts - known.counts).sum() / known.counts.sum() < 1e-6
