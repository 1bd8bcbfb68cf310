"""The command line that every input reduces to: `[@ARM] VERB [ARGUMENT]`."""

from __future__ import annotations

import re

from robot_annotate.core.annotations import TIERS
from robot_annotate.core.errors import AnnotateError, unknown
from robot_annotate.core.status import Command

MAX_LENGTH = 2000
USAGE = {
    "start": "[INSTRUCTION]",
    "force-start": "[INSTRUCTION]",
    "stop": "[success|failure]",
    "outcome": "success|failure [REASON]",
    "confirm": "",
    "discard": "",
    "task": "LABEL",
    "subtask": "LABEL",
    "action": "LABEL",
    "end": "[task|subtask|action]",
    "next": "",
    "say": "TEXT",
    "paraphrase": "TEXT",
    "note": "TEXT",
    "flag": "LABEL",
    "set": "KEY VALUE",
    "undo": "",
}
_RESULTS = ("success", "failure")
_LINE = re.compile(r"(?:@ ?(\S+) ?)?(force[ _-]?start\b|\S*) ?(.*)", re.IGNORECASE)
_QUOTED = re.compile(r'"([^"]*)"|\'([^\']*)\'|\u201c([^\u201d]*)\u201d')


def parse(line: str, id: str = "", stamp_ns: int = 0, received_ns: int = 0) -> Command:
    """Split a line into its parts, whatever its case and spacing. Nothing is checked yet."""
    # A little past the limit is kept, so that `operands` can refuse it.
    text = line[: 2 * MAX_LENGTH].encode(errors="replace").decode()
    text = " ".join(text.replace("\0", " ").replace("\ufeff", " ").split())
    if len(line) > 2 * MAX_LENGTH:
        text = text.ljust(MAX_LENGTH + 1, ".")
    arm, verb, argument = next(_LINE.finditer(text)).groups("")
    verb = re.sub(r"^force[ _]?start$", "force-start", verb.lower())
    return Command(
        verb=verb, argument=argument, arm=arm, id=id, stamp_ns=stamp_ns, received_ns=received_ns
    )


def normalised(command: Command) -> Command:
    """A command that another program sent as fields, in the form that `parse` gives.

    Its `verb` may hold a whole line.
    """
    return parse(command.line, command.id, command.stamp_ns, command.received_ns)


def operands(command: Command) -> tuple[str, str]:
    """A command's label and its free text. Raises AnnotateError if it is not well formed."""
    verb, argument = command.verb, command.argument
    if len(command.line) > MAX_LENGTH:
        raise AnnotateError(f"a command is at most {MAX_LENGTH} characters long")
    if verb not in USAGE:
        raise AnnotateError(unknown("command", verb, USAGE))
    usage = USAGE[verb]
    first, _, rest = argument.partition(" ")
    if "|" in usage:
        label, text = first.lower().rstrip(",:."), _unquoted(rest)
        valid = label in TIERS and not text if verb == "end" else label in _RESULTS
    elif verb == "set":
        label, text = first.lower(), _unquoted(rest)
        valid = bool(text)
    else:
        label, text = (_unquoted(argument), "") if usage == "LABEL" else ("", _unquoted(argument))
        valid = bool(usage and (label or text))
    needs_argument = bool(usage) and not usage.startswith("[")
    if not valid and (argument or needs_argument):
        raise AnnotateError(f"expected `{f'{verb} {usage}'.strip()}`")
    return label, text


def _unquoted(text: str) -> str:
    match = _QUOTED.fullmatch(text)
    return "".join(match.groups("")).strip() if match else text
