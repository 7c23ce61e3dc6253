"""Starts a function's process afresh many times: `cold_start.py COMMAND...`.

A server on loopback stands in for Lambda's runtime API and for DynamoDB. Prints the median CPU time
up to the first answer and the greatest resident memory, as JSON. Needs Linux.
"""

import json
import os
import re
import signal
import statistics
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

STARTS = 15
CLUSTER = "arn:aws:ecs:eu-west-1:111122223333:cluster/prod"


class StandIn(ThreadingHTTPServer):
    """Serves one invocation."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.posts: list[tuple[str, bytes]] = []
        self.idle = threading.Event()
        self.ended = threading.Event()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: StandIn

    def do_GET(self) -> None:
        if self.server.posts:
            self.server.idle.set()
            self.server.ended.wait()
            self.close_connection = True
            return
        headers = {
            "Lambda-Runtime-Aws-Request-Id": "first",
            "Lambda-Runtime-Deadline-Ms": str(int(time.time() + 60) * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": "api",
        }
        self.reply(200, b'{"Action": "ListReleases"}', headers)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        target = self.headers["X-Amz-Target"]
        self.server.posts.append((target or self.path, body))
        if target:
            self.reply(200, b'{"Items": [], "Count": 0}', {})
        else:
            self.reply(202, b"", {})

    def reply(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def environment(address: str) -> dict[str, str]:
    """All that the process gets, so that it can find no real account."""
    return {
        "_HANDLER": "api",
        "AWS_ACCESS_KEY_ID": "simulated",
        "AWS_SECRET_ACCESS_KEY": "simulated",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_REGION": "eu-west-1",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_LAMBDA_FUNCTION_NAME": "api",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "256",
        "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
        "AWS_LAMBDA_RUNTIME_API": address,
        "GATEPOST_CLUSTERS": CLUSTER,
        "GATEPOST_QUEUE_URL": f"http://{address}/queue",
        "GATEPOST_TABLE": "gatepost",
    }


def start(command: list[str]) -> tuple[float, int]:
    """The CPU seconds and peak KiB of one process, up to its request for a second invocation."""
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        variables = environment(f"127.0.0.1:{server.server_port}")
        logs_to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
        pid = os.posix_spawn(command[0], command, variables, file_actions=logs_to_stderr)
        try:
            if not server.idle.wait(60):
                sys.exit(f"{command[-1]} gave no answer")
            # Not `ru_maxrss`, which starts at the size of the parent.
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        finally:
            os.kill(pid, signal.SIGKILL)
            usage = os.wait4(pid, 0)[2]
            server.ended.set()
            server.shutdown()
    expected = ["DynamoDB_20120810.Query", "/2018-06-01/runtime/invocation/first/response"]
    if [what for what, _ in server.posts] != expected:
        sys.exit(f"{command[-1]} did not make one query and answer: {server.posts}")
    return usage.ru_utime + usage.ru_stime, int(peak)


def main() -> None:
    # This one fills the page cache, and spares Python the compiling of its modules.
    start(sys.argv[1:])
    times, peaks = zip(*(start(sys.argv[1:]) for _ in range(STARTS)), strict=True)
    print(json.dumps({"cpu_seconds": statistics.median(times), "peak_kib": max(peaks)}))


if __name__ == "__main__":
    main()
