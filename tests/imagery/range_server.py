"""Serves the current folder on loopback, by byte ranges, to callers who have the token.

Each request is noted in `requests.log`. A file `faults.json` makes the server misbehave:
`delay` (seconds), `refuse_head`, and `fail` (a status, or "drop") for `times` requests that
start at or beyond byte `beyond`.
"""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote


class Handler(BaseHTTPRequestHandler):
    lock, busy = threading.Lock(), 0

    def do_GET(self):
        name, _, query = self.path[1:].partition("?")
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        with self.lock:
            faults = self.take_faults(int(asked[1]) if asked else 0)
            Handler.busy += 1
            with Path("requests.log").open("a") as log:
                print(Handler.busy, self.command, self.path, file=log)
        time.sleep(faults.get("delay", 0))
        with self.lock:
            Handler.busy -= 1
        query = {key.lower(): value for key, value in parse_qsl(query)}
        self.drops = faults.get("fail") == "drop"
        if query.get("token") != "secret" or (self.command == "HEAD" and "refuse_head" in faults):
            return self.send_error(403)
        if "fail" in faults and not self.drops:
            return self.send_error(faults["fail"])
        return self.answer(unquote(name), query, asked)

    do_HEAD = do_GET

    def take_faults(self, start):
        path = Path("faults.json")
        faults = json.loads(path.read_text()) if path.exists() else {}
        if start < faults.get("beyond", 0) or faults.get("times") == 0:
            faults.pop("fail", None)
        elif "times" in faults:
            path.write_text(json.dumps(faults | {"times": faults["times"] - 1}))
        return faults

    def answer(self, name, query, asked):
        path = Path(query.get("file") or query.get("key") or name)
        if not path.is_file():
            return self.send_error(404)
        size = path.stat().st_size
        start, stop = (int(asked[1]), int(asked[2]) + 1) if asked else (0, size)
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(stop - start)
        if not body:
            return self.send_error(416)
        headers = {"Accept-Ranges": "bytes"}
        if asked:
            headers["Content-Range"] = f"bytes {start}-{start + len(body) - 1}/{size}"
        return self.send(body, headers, 206 if asked else 200)

    def send(self, body, headers, status=200):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            with Path("sent.log").open("a") as log:
                print(len(body), file=log)
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2] if self.drops else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, module="tests.imagery.range_server"):
    """The server's host and port. It has a process of its own, as GDAL may hold the GIL."""
    start = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r}); import {module}"
    command = [sys.executable, "-c", f"{start} as module; module.serve(module.Handler)"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def serve(handler):
    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Handler)
