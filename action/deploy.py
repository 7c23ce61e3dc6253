"""The GitHub Action: runs `gatepost deploy`, and tells the job what happened.

No shell sees an input. Each becomes an argument as it is.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

LISTS = {
    "definition",
    "image",
    "publish",
    "run-if-changed",
    "service",
    "set-env",
    "sidecar",
    "var",
    "vars",
}
SWITCHES = {
    "allow-older",
    "capture-logs",
    "dry-run",
    "force-new-deployment",
    "ignore-freeze",
    "no-sidecars",
    "no-steps",
    "no-wait",
    "rerun",
    "supersede",
}
# The runner gives an input that was left out as an empty one, so a default marks it instead.
NOT_GIVEN = "(not given)"
USAGE = 2

Status = dict[str, Any]


class InputError(Exception):
    pass


def flags_of(name: str, value: str) -> list[str]:
    if name in SWITCHES:
        if value.lower() not in ("true", "false", ""):
            raise InputError(f"{name} must be true or false")
        return [f"--{name}"] if value.lower() == "true" else []
    lines = [line.strip() for line in value.splitlines() if line.strip()]
    return [f"--{name}={item}" for item in (lines if name in LISTS else [value])]


def words_of(command: str) -> list[str]:
    """Splits the command into words. No shell runs it, so syntax such as && or | is refused."""
    if command.startswith("["):
        words = json.loads(command)
        if not all(isinstance(word, str) for word in words):
            raise InputError("each item of command must be in quotes")
        return list(words)
    command = re.sub(r"\\\r?\n", " ", command)
    unquoted = re.sub(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", "_", command, flags=re.DOTALL)
    if re.search(r"[\n;&|<>]", unquoted):
        raise InputError("command runs one program, with no shell; for several, write sh -c '...'")
    return shlex.split(command)


def arguments_of(inputs: dict[str, str]) -> list[str]:
    flags, file, command = [], [], []
    for name, value in inputs.items():
        # A workflow's own inputs are empty when a push sets it off, and a switch is then off.
        if not value and name not in (*SWITCHES, "note"):
            raise InputError(f"{name} is empty; is a variable not set?")
        if name == "file":
            # The command would take a path that begins with a dash for a flag.
            file = [f"./{value}" if value.startswith("-") else value]
        elif name == "command":
            try:
                command = ["--", *words_of(value)]
            except ValueError as error:
                raise InputError(f"command cannot be read: {error}") from error
        elif name not in ("gatepost", "working-directory"):
            flags += flags_of(name, value)
    return file + flags + command


def find_command(given: str | None) -> str:
    found = given or shutil.which("gatepost")
    if found:
        return found
    root = Path(os.environ["RUNNER_TEMP"], "gatepost")
    if not (root / "bin/gatepost").exists():
        print("gatepost is not on PATH, so it is being built. That takes some minutes.", flush=True)
        source = os.environ["GITHUB_ACTION_PATH"]
        build = ["cargo", "install", "--locked", "--debug", "--path", source, "--root", str(root)]
        # Not from the job's own checkout, which may pin another Rust.
        subprocess.run(build, check=True, cwd=source)
    return str(root / "bin/gatepost")


def run(command: list[str], stderr: int | None = None) -> tuple[int, str]:
    """Passes signals on, so that in a cancelled job gatepost can say that the release goes on."""
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8")
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: child.send_signal(number))
    printed, _ = child.communicate()
    return child.returncode, printed


def deciding_answer(printed: str) -> Status:
    """Of a file's releases: one with an unknown outcome, or else one that failed, or the last."""
    answers: list[Status] = []
    while printed := printed.lstrip():
        answer, end = json.JSONDecoder().raw_decode(printed)
        answers.insert(0, answer)
        printed = printed[end:]
    return max(
        answers,
        key=lambda it: (it.get("Error", {}).get("Code") == "OutcomeUnknown", "Error" in it),
        default={},
    )


def set_outputs(status: Status) -> None:
    outputs = {
        "id": status.get("Id", ""),
        "state": status.get("State", ""),
        "summary": summary_of(status),
        "task-definition": status.get("TaskDefinition", ""),
        "error-code": status.get("Error", {}).get("Code")
        or status.get("errorType", "").removeprefix("Gatepost."),
        "status": json.dumps(status),
    }
    # The delimiter is random, so that no value can end its block early and forge another output.
    end = uuid.uuid4().hex
    blocks = (f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())
    append("GITHUB_OUTPUT", "".join(blocks))


def summary_of(status: Status) -> str:
    return str(status.get("Summary") or status.get("errorMessage") or "")


def summarize(title: str, text: str) -> None:
    """The fence is longer than any in the text, so none of that is taken for Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    append("GITHUB_STEP_SUMMARY", f"### {title}\n\n{fence}text\n{text.rstrip()}\n{fence}\n\n")


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def main() -> int:
    inputs = json.loads(os.environ["GATEPOST_INPUTS"])
    inputs = {name: value.strip() for name, value in inputs.items() if value != NOT_GIVEN}
    try:
        arguments = arguments_of(inputs)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return USAGE
    deploy = [find_command(inputs.get("gatepost")), "deploy"]

    planning = [] if inputs.get("dry-run", "").lower() == "true" else ["--dry-run"]
    code, plan = run([*deploy, *planning, *arguments], stderr=subprocess.STDOUT)
    summarize("Plan", plan)
    # Send the real request even if the dry run was refused. It may be a retry of a release that was
    # accepted before a freeze. If not, it is refused too, this time with JSON for the outputs.
    if code not in (0, USAGE):
        print(plan, file=sys.stderr)
        set_outputs({"errorType": "Gatepost.Unavailable", "errorMessage": plan.strip()})
        return code

    code, printed = run([*deploy, "--json", *arguments])
    status = deciding_answer(printed)
    set_outputs(status)
    if "Id" in status:
        summarize(f"Release {status['Id']}: {status['State']}", summary_of(status))
    return code


if __name__ == "__main__":
    sys.exit(main())
