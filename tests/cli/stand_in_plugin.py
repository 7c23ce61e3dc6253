#!/usr/bin/env python3
"""Reads its arguments as AWS's Session Manager plugin does, and prints what it has made of them.

It follows ValidateInputAndStartSession in
https://github.com/aws/session-manager-plugin/blob/mainline/src/sessionmanagerplugin/session/session.go
"""

import json
import os
import sys

VARIABLE = "AWS_SSM_START_SESSION_RESPONSE"


def main() -> None:
    version = os.environ["PLUGIN_VERSION"]
    if sys.argv[1:] == ["--version"]:
        print(version)
        return
    response, region, operation, _profile, parameters, _endpoint = sys.argv[1:]
    if operation != "StartSession":
        sys.exit("Invalid Operation")
    knows_variable = [int(part) for part in version.split(".")] > [1, 2, 497, 0]
    if knows_variable and response.startswith(VARIABLE):
        response = os.environ[response]
    # Go matches the names of a struct's fields whatever their case, and those of a map exactly.
    session = {name.lower(): value for name, value in json.loads(response).items()}
    seen = {name: session[name.lower()] for name in ("SessionId", "StreamUrl", "TokenValue")}
    seen |= {"Target": json.loads(parameters)["Target"], "Region": region}
    seen |= {"Trusted": os.environ.get("SSL_CERT_FILE")}
    print(json.dumps(seen | {"Arguments": sys.argv[1:], "Typed": sys.stdin.read()}))


if __name__ == "__main__":
    main()
