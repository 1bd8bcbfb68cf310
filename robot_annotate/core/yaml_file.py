"""Reads the YAML files that people write into typed values, with errors that give the line.

Scalars are interpreted by the type that the schema asks for, not by YAML's guesses: `1e-3` is a
number where one is expected, and `no` is a label where one is expected.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import msgspec
import yaml
from msgspec import inspect as schema

from robot_annotate.core.errors import AnnotateError, unknown

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 100_000
"""The most values that a file may hold, once its aliases are expanded."""

T = TypeVar("T")
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL = "tag:yaml.org,2002:null"
_WRAPPER = "ros__parameters"
_MAX_WRAPPER_DEPTH = 4
"""A node's name may be nested in those of its namespaces."""
_SEQUENCES = (schema.VarTupleType, schema.ListType)


def load_yaml(path: Path, kind: type[T]) -> T:
    """The file at `path` as a `kind`. An empty file gives the defaults."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise AnnotateError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise AnnotateError(f"{path} is larger than the limit of {MAX_BYTES // 1024} KiB")
    is_utf16 = b"\0" in data
    if not is_utf16:
        # Text pasted from a web page is often indented with no-break spaces.
        data = data.replace("\u00a0".encode(), b" ")
    try:
        _refuse_deep_nesting(path, data)
        root = yaml.compose(data, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tabs = " (indent with spaces, not tabs)" if b"\t" in data else ""
        text = b"".join(data.splitlines()[line - 1 : line]).strip()[:60].decode(errors="replace")
        problem = f"{text!r} is not valid YAML: {error.problem}{tabs}"
        raise AnnotateError(f"{path}, line {line}: {problem}") from None
    except yaml.YAMLError:
        raise AnnotateError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    reader = _Reader(path)
    values = {} if root is None else reader.read(_unwrapped(root), schema.type_info(kind), "")
    try:
        return msgspec.convert(values, kind)
    except msgspec.ValidationError as error:
        raise AnnotateError(f"{path}: {str(error).replace('`$.', '`')}") from None


def _refuse_deep_nesting(path: Path, data: bytes) -> None:
    depth = 0
    for event in yaml.parse(data, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise AnnotateError(f"{path} is nested deeper than the limit of {MAX_DEPTH} levels")


def _unwrapped(root: yaml.Node) -> yaml.Node:
    """What is inside a ROS parameter file's `NODE: ros__parameters:`; otherwise `root`."""
    node: yaml.Node = root
    for _ in range(_MAX_WRAPPER_DEPTH):
        if not isinstance(node, yaml.MappingNode) or len(node.value) != 1:
            break
        key, node = node.value[0]
        if key.value == _WRAPPER:
            return cast(yaml.Node, node)
    return root


class _Reader:
    """Turns YAML nodes into plain values, guided by a schema.

    `where` is the dotted path to a node, for error messages. It gains a `<` for each merge key that
    was followed, so that it also measures the depth.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = 0

    def read(self, node: yaml.Node, kind: schema.Type, where: str) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or where.count(".") > MAX_DEPTH:
            self._fail(node, "", "its aliases expand past the limits of size or nesting")
        title = None
        if isinstance(kind, schema.Metadata):
            title, kind = (kind.extra_json_schema or {}).get("title"), kind.type
        if isinstance(kind, schema.UnionType):
            if node.tag == _NULL and kind.includes_none:
                return None
            return self.read(node, self._alternative(node, kind), where)
        if isinstance(kind, schema.StructType):
            return self._section(node, kind, where)
        if isinstance(kind, schema.AnyType) and not isinstance(node, yaml.ScalarNode):
            is_list = isinstance(node, yaml.SequenceNode)
            kind = schema.ListType(kind) if is_list else schema.DictType(schema.StrType(), kind)
        if isinstance(kind, schema.DictType):
            return self._table(node, kind, where)
        if isinstance(kind, _SEQUENCES):
            if isinstance(node, yaml.SequenceNode):
                items = node.value
            else:  # a single value is short for a list of one
                items = [] if node.tag == _NULL else [node]
            return [self.read(item, kind.item_type, f"{where}.{i}") for i, item in enumerate(items)]
        if not isinstance(node, yaml.ScalarNode):
            self._fail(node, where, "expected a single value, not a list or keys")
        text: str = node.value.strip()
        if title and not text:
            self._fail(node, where, f"expected a {title}")
        if title == "topic":
            return "/" + text.strip("/")
        if title == "path":
            return str(self._path.absolute().parent / Path(text).expanduser())
        return self._scalar(node, text, kind, where)

    def _alternative(self, node: yaml.Node, union: schema.UnionType) -> schema.Type:
        """The member of a union that fits the node: a container, or a single value."""
        kinds = [kind for kind in union.types if not isinstance(kind, schema.NoneType)]
        nested = not isinstance(node, yaml.ScalarNode)
        containers = (schema.StructType, schema.DictType, *_SEQUENCES)
        return next((kind for kind in kinds if isinstance(kind, containers) == nested), kinds[0])

    def _scalar(self, node: yaml.ScalarNode, text: str, kind: schema.Type, where: str) -> Any:
        if isinstance(kind, schema.LiteralType):
            if text.lower() not in kind.values:
                self._fail(node, where, unknown("choice", text, map(str, kind.values)))
            return text.lower()
        if isinstance(kind, schema.BoolType):
            if (truth := yaml.SafeLoader.bool_values.get(text.lower())) is None:
                self._fail(node, where, f"expected true or false, not {text!r}")
            return truth
        if isinstance(kind, schema.AnyType):
            try:
                return text if node.style else msgspec.json.decode(text)
            except msgspec.DecodeError:
                return text
        if isinstance(kind, schema.FloatType | schema.IntType):
            return self._number(node, text, kind, where)
        return text

    def _number(
        self, node: yaml.Node, text: str, kind: schema.FloatType | schema.IntType, where: str
    ) -> float:
        whole = isinstance(kind, schema.IntType)
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number) or (whole and not number.is_integer()):
            wanted = "a whole number" if whole else "a number such as 0.5, with no unit"
            self._fail(node, where, f"expected {wanted}, not {text!r}")
        if kind.gt is not None and number <= kind.gt:
            self._fail(node, where, f"must be more than {kind.gt:g}, not {text}")
        if kind.ge is not None and number < kind.ge:
            self._fail(node, where, f"must be at least {kind.ge:g}, not {text}")
        if kind.le is not None and number > kind.le:
            self._fail(node, where, f"must be at most {kind.le:g}, not {text}")
        return int(number) if whole else number

    def _section(self, node: yaml.Node, kind: schema.StructType, where: str) -> dict[str, Any]:
        fields = {field.encode_name: field for field in kind.fields}
        values = {}
        for key, value in self._pairs(node, where):
            if key.value not in fields:
                self._fail(key, where, unknown("key", key.value, fields))
            if value.tag != _NULL:
                inner = f"{where}.{key.value}"
                values[key.value] = self.read(value, fields[key.value].type, inner)
        missing = [name for name, field in fields.items() if field.required and name not in values]
        if missing:
            self._fail(node, where, f"also needs {', '.join(missing)}")
        return values

    def _table(self, node: yaml.Node, kind: schema.DictType, where: str) -> dict[str, Any]:
        if isinstance(node, yaml.SequenceNode) and isinstance(kind.value_type, schema.StructType):
            # A list of names is short for those names with their defaults.
            empty = yaml.ScalarNode(_NULL, "", node.start_mark, node.end_mark)
            pairs = [
                pair
                for item in node.value
                for pair in (item.value if isinstance(item, yaml.MappingNode) else [(item, empty)])
            ]
            node = yaml.MappingNode(node.tag, pairs, node.start_mark, node.end_mark)
        return {
            self.read(key, kind.key_type, where): self.read(
                value, kind.value_type, f"{where}.{key.value}"
            )
            for key, value in self._pairs(node, where)
        }

    def _pairs(self, node: yaml.Node, where: str) -> list[tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values, with those that its `<<` merge key brings."""
        self._values += 1
        if node.tag == _NULL:
            return []
        if not isinstance(node, yaml.MappingNode):
            self._fail(node, where, "expected `key: value` lines, with a space after the colon")
        inherited: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._fail(key, where, "a key must be a name")
            if key.value in own:
                first = own[key.value][0].start_mark.line + 1
                self._fail(key, where, f"{key.value!r} is given twice, first on line {first}")
            if key.value != "<<":
                own[key.value] = (key, value)
                continue
            if self._values > MAX_VALUES or where.count("<") > MAX_DEPTH:
                self._fail(key, "", "its aliases expand past the limits of size or nesting")
            bases = value.value if isinstance(value, yaml.SequenceNode) else [value]
            for base in reversed(bases):  # the first base wins
                inherited.update({pair[0].value: pair for pair in self._pairs(base, where + "<")})
        return list((inherited | own).values())

    def _fail(self, node: yaml.Node, where: str, problem: str) -> NoReturn:
        place = f" in {where.strip('.<')}" if where else ""
        raise AnnotateError(f"{self._path}, line {node.start_mark.line + 1}{place}: {problem}")
