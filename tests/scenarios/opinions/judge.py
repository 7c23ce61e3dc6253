"""Gives second opinions on AWS calls: `judge.py TEMPLATE`.

Reads a line of JSON with some calls, and prints a line with a list of what is wrong, until its
input ends. It makes no call itself. `world/witness.rs` is the other side.
"""

import json
import sys
from pathlib import Path
from typing import Any

import iam
import models
from template import Grant, read_roles


def judge(roles: dict[str, list[Grant]], calls: list[dict[str, Any]], complete: bool) -> list[str]:
    """`complete` says that the calls are of every kind that the functions make."""
    problems: set[str] = set()
    needs = set(iam.needs_of_lambda(roles))
    for recorded in calls:
        call = models.Call(recorded["target"], recorded["request"])
        found = call.request_problems()
        if recorded["reply"] is not None:
            found += call.reply_problems(*recorded["reply"])
        problems.update(f"{call.operation}: {problem}" for problem in found)
        needs.update(iam.needs_of_call(recorded["function"], call))
    problems.update(iam.denied(roles, needs))
    if complete:
        problems.update(iam.unsupported(roles), iam.unused(roles, needs))
    return sorted(problems)


def main() -> None:
    roles = read_roles(Path(sys.argv[1]))
    for line in sys.stdin:
        print(json.dumps(judge(roles, **json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
