"""Runs a baseline on the benchmark's virtual clock: `virtual_clock.py MODULE EVENT`.

Each AWS call and each sleep is a line of JSON on standard output, which `baseline.rs` answers on
standard input once that much virtual time has passed. No socket is opened.
"""

import importlib
import io
import json
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import boto3
from botocore.awsrequest import AWSResponse, HTTPHeaders


class Body(io.BytesIO):
    """As much of urllib3's response as botocore uses."""

    def stream(self) -> Iterator[bytes]:
        yield self.read()


def ask(message: dict[str, Any]) -> Any:
    print(json.dumps(message), flush=True)
    return json.loads(sys.stdin.readline())


def text(value: str | bytes | None) -> str | None:
    return value.decode() if isinstance(value, bytes) else value


def send(request: Any, **_: object) -> Any:
    """botocore takes the response that this returns in place of sending the request."""
    call = {"target": text(request.headers.get("X-Amz-Target")), "body": text(request.body)}
    status, body = ask({"call": call})
    return AWSResponse(request.url, status, HTTPHeaders(), Body(body.encode()))


def main() -> None:
    module, event = sys.argv[1:]
    boto3.setup_default_session()
    assert boto3.DEFAULT_SESSION is not None
    boto3.DEFAULT_SESSION.events.register("before-send", send)
    with mock.patch("time.sleep", lambda seconds: ask({"sleep": seconds})):
        importlib.import_module(module).handler(json.loads(event), None)


if __name__ == "__main__":
    main()
