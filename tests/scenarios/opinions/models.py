"""Checks requests and replies, as they were on the wire, against botocore's API models.

botocore's own validator passes over enums, patterns and upper limits, and never sees a reply.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import botocore.session
from botocore.model import ServiceModel

# botocore's names, by the prefix of a call's target. Auto Scaling's calls have no target.
SERVICES = {
    "": "autoscaling",
    "AWSEvents": "events",
    "AWSStepFunctions": "stepfunctions",
    "AmazonEC2ContainerRegistry_V20150921": "ecr",
    "AmazonEC2ContainerServiceV20141113": "ecs",
    "AmazonSQS": "sqs",
    "DynamoDB_20120810": "dynamodb",
    "Logs_20140328": "logs",
}
# Any operation may give these, so no model lists them.
COMMON_ERRORS = {
    "AccessDenied",
    "AccessDeniedException",
    "ExpiredTokenException",
    "InternalFailure",
    "ServiceUnavailable",
    "Throttling",
    "ThrottlingException",
    "ValidationError",
    "ValidationException",
}
# A type in JSON, and its text in a form or in XML.
SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "blob": ((str,), ".*"),
    "boolean": ((bool,), "true|false"),
    "double": ((int, float), r"-?[\d.]+"),
    "float": ((int, float), r"-?[\d.]+"),
    "integer": ((int,), r"-?\d+"),
    "long": ((int,), r"-?\d+"),
    "string": ((str,), ".*"),
    "timestamp": ((int, float), r"\d{4}-\d\d-\d\dT[\d:.]+Z"),
}


@cache
def model(service: str) -> ServiceModel:
    return botocore.session.get_session().get_service_model(service)


class Call:
    def __init__(self, target: str | None, body: str) -> None:
        prefix, _, self.operation = (target or "").partition(".")
        self.is_query = target is None
        self.input = read_form(body) if self.is_query else json.loads(body)
        if self.is_query:
            self.operation = self.input.pop("Action")
            del self.input["Version"]
        service = model(SERVICES[prefix])
        self.iam_prefix = service.signing_name
        self.model: Any = service.operation_model(self.operation)

    def request_problems(self) -> list[str]:
        return list(self.check(self.model.input_shape, self.input, "request"))

    def reply_problems(self, status: int, body: str) -> list[str]:
        reply = read_xml(ElementTree.fromstring(body)) if self.is_query else json.loads(body)
        if status == 200:
            output = reply.get(f"{self.operation}Result") or {} if self.is_query else reply
            return list(self.check(self.model.output_shape, output, "reply"))
        code = reply["Error"]["Code"] if self.is_query else reply["__type"]
        known = COMMON_ERRORS | {error.error_code for error in self.model.error_shapes}
        return [] if code in known else [f"the error {code} is not in the model"]

    def check(self, shape: Any, value: Any, path: str) -> Iterator[str]:
        if shape is None:
            if value:
                yield f"{path} should be empty"
        elif shape.type_name in SCALARS:
            yield from self.check_scalar(shape, value, path)
        elif shape.type_name == "list":
            # In a form and in XML, a list is its members, and an empty one is empty text.
            items = (value or {"member": []})["member"] if self.is_query else value
            if not isinstance(items, list):
                yield f"{path} is no list"
                return
            yield from check_limits(shape, len(items), path)
            for item in items:
                yield from self.check(shape.member, item, f"{path}[]")
        elif shape.metadata.get("document"):
            pass
        elif not isinstance(value, dict):
            yield f"{path} is no {shape.type_name}"
        elif shape.type_name == "map":
            yield from check_limits(shape, len(value), path)
            for key, item in value.items():
                yield from self.check(shape.key, key, f"a key of {path}")
                yield from self.check(shape.value, item, f"{path}[]")
        else:
            yield from (f"{path} lacks {name}" for name in set(shape.required_members) - set(value))
            for name, member in value.items():
                if name in shape.members:
                    yield from self.check(shape.members[name], member, f"{path}.{name}")
                else:
                    yield f"{path}.{name} is not in the model"

    def check_scalar(self, shape: Any, value: Any, path: str) -> Iterator[str]:
        types, text = SCALARS[shape.type_name]
        if not (re.fullmatch(text, value, re.DOTALL) if self.is_query else type(value) in types):
            yield f"{path} is no {shape.type_name}"
        elif shape.type_name == "string":
            yield from check_limits(shape, len(value), path)
            if shape.enum and value not in shape.enum:
                yield f"{path} cannot be {value}"
            pattern = compiled(shape.metadata.get("pattern", ""))
            if not pattern.search(value):
                yield f"{path} does not match {pattern.pattern}"
        elif shape.type_name in ("integer", "long", "double", "float"):
            yield from check_limits(shape, float(value), path)


def check_limits(shape: Any, size: float, path: str) -> Iterator[str]:
    if not shape.metadata.get("min", size) <= size <= shape.metadata.get("max", size):
        yield f"{path} is out of its limits"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """The models' patterns are Java's. This covers the classes that ours have."""
    classes = {r"\p{L}": r"\w", r"\p{N}": r"\d", r"\p{Z}": r"\s"}
    classes[r"\uD800\uDC00-\uDBFF\uDFFF"] = r"\U00010000-\U0010FFFF"
    for java, python in classes.items():
        pattern = pattern.replace(java, python)
    return re.compile(pattern)


def read_form(body: str) -> dict[str, Any]:
    """`A.member.1=x` becomes `{"A": {"member": ["x"]}}`. No call has a deeper key."""
    form: dict[str, Any] = {}
    for key, value in parse_qsl(body, keep_blank_values=True):
        if listed := re.fullmatch(r"(\w+)\.member\.\d+", key):
            form.setdefault(listed[1], {"member": []})["member"].append(value)
        else:
            form[key] = value
    return form


def read_xml(element: ElementTree.Element) -> Any:
    children = [(child.tag.rpartition("}")[2], read_xml(child)) for child in element]
    if children and all(name == "member" for name, _ in children):
        return {"member": [child for _, child in children]}
    return dict(children) or element.text or ""
