"""Reads what each function's role allows from the template, as deployed to the tests' account."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

ACCOUNT = "111122223333"
REGION = "eu-west-1"
STACK = "gatepost"
VALUES: dict[str, str | list[str]] = {
    "AWS::AccountId": ACCOUNT,
    "AWS::Partition": "aws",
    "AWS::Region": REGION,
    "AWS::StackName": STACK,
    "ClusterArns": [f"arn:aws:ecs:{REGION}:{ACCOUNT}:cluster/{it}" for it in ("prod", "empty")],
    "TaskRoleArns": [f"arn:aws:iam::{ACCOUNT}:role/*"],
    "Queue.Arn": f"arn:aws:sqs:{REGION}:{ACCOUNT}:queue",
    "Table.Arn": f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/table",
}


@dataclass
class Grant:
    action: str
    resources: list[str]
    # Each has an operator, a key and the values that satisfy it.
    conditions: list[tuple[str, str, list[str]]]


class Loader(yaml.SafeLoader):
    """Keeps `!Tag text` as a pair. No policy has an intrinsic function of another form."""


Loader.add_multi_constructor("!", lambda _, tag, node: (tag, node.value))


def read_roles(path: Path) -> dict[str, list[Grant]]:
    """By each function's `Handler`."""
    resources = yaml.load(path.read_text(), Loader)["Resources"]
    values = dict(VALUES)

    def resolve(node: Any) -> list[str]:
        match node:
            case list():
                return [text for item in node for text in resolve(item)]
            case ("Sub", text):
                return [re.sub(r"\$\{(.+?)}", lambda name: str(values[name[1]]), text)]
            case ("Ref" | "GetAtt", name):
                return resolve(values[name])
        return [node]

    def properties(reference: tuple[str, str]) -> Any:
        return resources[reference[1].removesuffix(".Arn")]["Properties"]

    roles = {}
    for resource in resources.values():
        if resource["Type"] != "AWS::Serverless::Function":
            continue
        function = resource["Properties"]
        logs = function["LoggingConfig"]["LogGroup"]
        [group] = resolve(properties(logs)["LogGroupName"])
        values[f"{logs[1]}.Arn"] = f"arn:aws:logs:{REGION}:{ACCOUNT}:log-group:{group}:*"
        role = properties(function["Role"])
        policies = role["Policies"] + [properties(it) for it in role["ManagedPolicyArns"]]
        statements = [it for policy in policies for it in policy["PolicyDocument"]["Statement"]]
        assert all(statement["Effect"] == "Allow" for statement in statements)
        roles[function["Handler"]] = [
            Grant(
                action,
                resolve(statement["Resource"]),
                [
                    (operator, key, resolve(allowed))
                    for operator, keys in statement.get("Condition", {}).items()
                    for key, allowed in keys.items()
                ],
            )
            for statement in statements
            for action in resolve(statement["Action"])
        ]
    return roles
