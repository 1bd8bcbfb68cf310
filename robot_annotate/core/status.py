"""Commands, replies, health and the recorder's status; msg/ describes each field."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

from robot_annotate.core.annotations import Segment


class Command(Struct, frozen=True, kw_only=True):
    """A command as it was sent, not yet checked."""

    verb: str
    argument: str = ""
    arm: str = ""
    id: str = ""
    stamp_ns: int = 0
    received_ns: int = 0

    @property
    def line(self) -> str:
        """The same command as a line of text."""
        return " ".join(filter(None, (self.arm and f"@{self.arm}", self.verb, self.argument)))


class Reply(Struct, frozen=True, kw_only=True):
    """The answer to a command."""

    sequence: int = 0
    id: str = ""
    line: str = ""
    verb: str = ""
    accepted: bool = False
    message: str = ""


class StreamHealth(Struct, frozen=True, kw_only=True):
    """How one topic is doing."""

    topic: str
    state: Literal["ok", "waiting", "silent", "frozen"]
    required: bool = False
    rate_hz: float = 0.0
    messages: int = 0
    lost: int = -1
    overflow: int = 0
    problem: str = ""


class Incident(Struct, frozen=True, kw_only=True):
    """An interval of receive time in which something was wrong with a topic or a stage."""

    topic: str
    kind: str
    start_ns: int
    end_ns: int | None = None
    count: int = 0
    detail: str = ""
    id: str = ""
    received_ns: int = 0


class TakeSummary(Struct, frozen=True, kw_only=True):
    """An episode of this session."""

    episode: str
    instruction: str
    duration_s: float
    outcome: str
    proposed: str
    reason: str
    discarded: bool


class PlanProgress(Struct, frozen=True, kw_only=True):
    """One task of the session plan."""

    task: str
    instruction: str
    done: int
    target: int
    current: bool
    next_subtask: str


class Status(Struct, frozen=True, kw_only=True):
    """Everything that an operator's screen shows."""

    stamp_ns: int
    state: Literal["waiting", "ready", "recording", "error"]
    episode: str = ""
    started_ns: int | None = None
    instruction: str = ""
    open_segments: list[Segment] = []
    reply: Reply = field(default_factory=Reply)
    streams: list[StreamHealth] = []
    problems: list[str] = []
    disk_minutes_left: float = -1.0
    takes: list[TakeSummary] = []
    plan: list[PlanProgress] = []
