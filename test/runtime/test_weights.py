"""The command runs in a process of its own, against a hub on this machine that serves made-up files."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stitch_inferencer_ros.core.errors import InputError
from stitch_inferencer_ros.runtime.weights import ALIKED, DINOV2, FOLDER_VARIABLE, LIGHTGLUE, TOOL_NETWORK, find_weights

pytest.importorskip("huggingface_hub")

FILES = {
    f"/kornia/aliked/resolve/main/{ALIKED}": b"detector",
    f"/kornia/lightglue/resolve/main/{LIGHTGLUE}": b"matcher",
    "/facebook/dinov2-small/resolve/main/model.safetensors": b"encoder",
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = FILES.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(FILES.get(self.path, b""))


@pytest.fixture
def python(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", FOLDER_VARIABLE))}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        environment |= {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1"}

        def run(*arguments, **variables):
            command = [sys.executable, *map(str, arguments)]
            return subprocess.run(command, env=environment | variables, capture_output=True, text=True)

        yield run
        server.shutdown()


def test_the_command_fills_a_folder_for_an_offline_robot(python, tmp_path, monkeypatch):
    done = python("-m", "stitch_inferencer_ros", "weights", "--out", tmp_path / "robot")
    assert done.returncode == 0, done.stderr
    assert f"{TOOL_NETWORK}: not fetched" in done.stdout
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / "robot"))
    assert [find_weights(name).read_bytes() for name in (ALIKED, LIGHTGLUE, DINOV2)] == list(FILES.values())


def test_without_a_folder_weights_are_fetched_on_first_use_and_then_found_offline(python):
    script = f"from stitch_inferencer_ros.runtime.weights import *; print(find_weights({DINOV2!r}).read_text())"
    assert python("-c", script).stdout == "encoder\n"
    assert python("-c", script, HF_HUB_OFFLINE="1").stdout == "encoder\n"


def test_no_hub_is_status_2_and_one_line_that_says_what_to_do(python):
    done = python("-m", "stitch_inferencer_ros", "weights", HF_HUB_OFFLINE="1")
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert ALIKED in line
    assert FOLDER_VARIABLE in line


def test_the_authors_mask_networks_are_never_fetched_unasked(monkeypatch):
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    with pytest.raises(InputError, match=f"{TOOL_NETWORK}: weights not found: download it from https://github"):
        find_weights(TOOL_NETWORK)
