"""The episode state machine: what each command means, given the ones before it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from robot_annotate.core.annotations import TIERS, Tag
from robot_annotate.core.errors import AnnotateError, nearest, unknown
from robot_annotate.core.ontology import Ontology
from robot_annotate.core.plan import Plan
from robot_annotate.core.status import Command
from robot_annotate.core.time import SECOND
from robot_annotate.physics.outcome import propose_outcome
from robot_annotate.tagging.grammar import operands
from robot_annotate.tagging.progress import Progress
from robot_annotate.tagging.take import Take

MAX_COMMANDS_PER_SECOND = 200
MAX_TAGS = 5000
"""In one take."""
MAX_CONTEXT_KEYS = 200
_OLDEST_STAMP_NS = 60 * SECOND
_ENDS = ("stop", "discard")
ALSO_AFTER_STOP = ("outcome", "confirm", "discard", "note", "paraphrase")


@dataclass(slots=True)
class Decision:
    """What an accepted command did."""

    command: Command
    message: str = ""
    take: Take | None = None
    """The take that the tags belong to; it may have ended."""
    tags: list[Tag] = field(default_factory=list)
    context: dict[str, str] | None = None
    """The context before the command, if that changed it."""


class Session:
    """Takes, tags and undo. It does no I/O and reads no clock.

    `obstacles` gives the reasons why a take should not start now.
    """

    def __init__(
        self,
        ontology: Ontology,
        plan: Plan,
        context: Mapping[str, str],
        obstacles: Callable[[], list[str]] = list,
    ) -> None:
        self.ontology = ontology
        self.progress = Progress(plan, ontology)
        self.take: Take | None = None
        """The take being recorded."""
        self.previous: Take | None = None
        self.arms: Sequence[str] = ()
        """Their names, which change as the robot is discovered."""
        self._obstacles = obstacles
        self._context: dict[str, str] = {}
        self._defaults = {**context, **plan.context}
        self._task = ""
        self._undoable: deque[Decision] = deque(maxlen=MAX_TAGS)
        self._arrivals: deque[int] = deque(maxlen=MAX_COMMANDS_PER_SECOND)

    def open(self, now_ns: int, endless: bool = False) -> Take:
        """Begin a take with no command; a later `start` adopts it."""
        planned = None if self._task else self.progress.current
        context = self._defaults | (planned.context if planned else {}) | self._context
        self.take = Take(now_ns, context, planned, endless)
        self._undoable.clear()
        return self.take

    def close(self, now_ns: int) -> None:
        """End the take."""
        if take := self.take:
            take.ended_ns, self.take, self.previous = now_ns, None, take
            self.progress.count(take)
            self._undoable.clear()

    def handle(self, command: Command, about: Take | None = None) -> Decision:
        """Carry out a command. Raises AnnotateError, having changed nothing, if it is refused.

        `about` is the ended take that a delayed command was meant for.
        """
        verb = command.verb
        if verb not in _ENDS:
            self._refuse_floods(command.received_ns)
        label, text = operands(command)
        late = self.previous if verb in ALSO_AFTER_STOP else None
        done = Decision(command, take=about or self.take or late)
        if verb in ("start", "force-start"):
            self._start(done, text)
            return done
        if verb == "undo":
            if about and not (self._undoable and self._undoable[-1].take is about):
                raise AnnotateError("nothing to undo")
            return self._undo(done)
        if verb == "set":
            self._set(done, label, text)
        elif done.take is None:
            self._prepare(done, label)
        elif verb in _ENDS:
            self._end(done, done.take, label, text)
        else:
            self._label(done, done.take, label, text)
        is_plain_stop = verb == "stop" and not label
        if done.context is not None or (done.tags and not is_plain_stop):
            self._undoable.append(done)
        if done.take and done.take.ended_ns is not None:
            self.progress.count(done.take)
        return done

    def _refuse_floods(self, now_ns: int) -> None:
        arrivals = self._arrivals
        if len(arrivals) == arrivals.maxlen and 0 <= now_ns - arrivals[0] < SECOND:
            raise AnnotateError(f"more than {MAX_COMMANDS_PER_SECOND} commands in a second")
        if self.take and len(self.take.tags) >= MAX_TAGS:
            raise AnnotateError(f"an episode holds at most {MAX_TAGS} tags; stop this one")
        arrivals.append(now_ns)

    def _start(self, done: Decision, instruction: str) -> None:
        if self.take and any(tag.verb == "start" for tag in self.take.tags):
            raise AnnotateError("already recording; stop or discard first")
        if not self.take and done.command.verb == "start" and (obstacles := self._obstacles()):
            raise AnnotateError(f"{'; '.join(obstacles)}. To record anyway, use force-start")
        take = done.take = self.take or self.open(done.command.received_ns)
        planned = take.planned
        done.message = "recording"
        self._add(done, "start", text=instruction or (planned.instruction if planned else ""))
        if task := planned.task if planned else self._task:
            self._add(done, "task", task)
        if planned and not instruction:
            for paraphrase in planned.paraphrases:
                self._add(done, "paraphrase", text=paraphrase)

    def _end(self, done: Decision, take: Take, result: str, reason: str) -> None:
        verb = done.command.verb
        if verb == "discard" and take.facts.discarded:
            raise AnnotateError("the last episode is already discarded")
        self._add(done, verb, result, reason)
        done.message = "set aside" if verb == "discard" else f"stopped {result}".strip()
        if take is self.take and not take.endless:
            self.close(done.command.received_ns)

    def _label(self, done: Decision, take: Take, label: str, text: str) -> None:
        verb = done.command.verb
        if verb == "confirm":
            proposal = propose_outcome(take.events)
            if proposal is None:
                raise AnnotateError("no outcome is proposed; use `outcome success|failure`")
            label, text = proposal.result, proposal.reason
        elif verb == "next":
            if upcoming := self.progress.upcoming(take, self._arm(done.command.arm)):
                verb, label = "subtask", upcoming[0]
            elif self.progress.subtasks(take.planned, take.last("task")):
                raise AnnotateError("that was the last subtask")
            else:
                raise AnnotateError("no subtasks to step through; give a plan, or a task first")
        done.message = f"{verb} {label}" if label else "noted"
        self._add(done, verb, label, text)

    def _set(self, done: Decision, key: str, value: str) -> None:
        if key not in self._context and len(self._context) >= MAX_CONTEXT_KEYS:
            raise AnnotateError(f"the context holds at most {MAX_CONTEXT_KEYS} keys")
        done.context, done.message = self._context, f"{key} is {value}"
        self._context = self._context | {key: value}
        if done.take:
            self._add(done, "set", key, value)

    def _prepare(self, done: Decision, label: str) -> None:
        """Between takes, `task` and `next` choose what the following ones are."""
        if done.command.verb == "task":
            label = self.ontology.find("task", label) or label
            self._task = "" if self.progress.choose(label) else label
        elif done.command.verb == "next" and self.progress.plan.tasks:
            label, self._task = self.progress.skip().task, ""
        else:
            raise AnnotateError("not recording; start first")
        done.message = f"the next take is {label}{self._ontology_remark('task', label)}"

    def _undo(self, done: Decision) -> Decision:
        if not self._undoable:
            raise AnnotateError("nothing to undo")
        last = self._undoable.pop()
        done.take, done.message = last.take, f"undid: {last.command.line}"
        if last.context is not None:
            self._context = last.context
        for tag in last.tags:
            self._add(done, "undo", tag.id)
        if last.take:
            self.progress.count(last.take)
        return done

    def _add(self, done: Decision, verb: str, label: str = "", text: str = "") -> None:
        command, take = done.command, done.take
        assert take is not None
        remark = ""
        if verb in (*TIERS, "flag"):
            label = self.ontology.find(verb, label) or label
            remark = self._ontology_remark(verb, label)
        arm = self._arm(command.arm)
        if arm and self.arms and arm not in self.arms:
            remark += f"; kept, but {unknown('arm', arm, self.arms)}"
        done.message += remark
        recent = 0 <= command.received_ns - command.stamp_ns <= _OLDEST_STAMP_NS
        tag = Tag(
            verb=verb,
            stamp_ns=command.stamp_ns if command.stamp_ns and recent else command.received_ns,
            label=label,
            text=text,
            arm=arm,
            known=not remark,
            id=f"tag/{command.received_ns}/{len(take.tags)}",
            received_ns=command.received_ns,
        )
        take.tags.append(tag)
        done.tags.append(tag)

    def _arm(self, name: str) -> str:
        return next((arm for arm in self.arms if arm.casefold() == name.casefold()), name)

    def _ontology_remark(self, verb: str, label: str) -> str:
        entries = self.ontology.entries(verb)
        if label in entries:
            return ""
        similar = nearest(label.lower(), entries) or list(entries)[:8]
        return f"; kept, but it is not in the ontology. Nearest: {', '.join(similar) or 'none'}"
