"""Everything that one arm feels: contacts, and the loads that it carries."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from operator import attrgetter
from typing import Any, NamedTuple

from robot_annotate.core.annotations import Event
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.samples import NO_SAMPLES, Samples
from robot_annotate.core.time import NEVER
from robot_annotate.physics.contact.efforts import EffortContact
from robot_annotate.physics.contact.limits import LimitWatch
from robot_annotate.physics.contact.log import BY_RECEIPT, forget_before, received_between
from robot_annotate.physics.contact.settle import Snapshot, settle
from robot_annotate.physics.contact.source import Merger
from robot_annotate.physics.contact.tactile import Tactile
from robot_annotate.physics.contact.tracker import Tracker
from robot_annotate.physics.evidence import Grip, GripChange, LoadChange
from robot_annotate.physics.motion import Motion, Vector
from robot_annotate.signals.arm_signals import ArmSignals

_BY_STAMP = attrgetter("stamp_ns")


class Felt(NamedTuple):
    """What the arm felt in one step, or with hindsight in a whole take."""

    external: Samples
    """Force (N) and torque (N m) with bias, gravity, inertia and a carried object taken out.

    At 200 Hz, in the sensor's frame and with its sign. Hindsight leaves it empty.
    """
    events: list[Event]
    """Contacts, jams, anomalies and limits, with no `arm`: live by receipt, settled by stamp."""
    loads: list[LoadChange]
    """In the same order."""


class ContactSense:
    """Follows one arm's forces as they arrive, and keeps a log from which to settle a take."""

    def __init__(self, config: ArmConfig) -> None:
        self.config = config
        self._tracker = Tracker(config.contact)
        self._efforts, self._tactile, self._limits = EffortContact(), Tactile(), LimitWatch()
        self._merger = Merger()
        self._by_wrench: list[Event | LoadChange] = []
        """What the tracker has decided, by receipt."""
        self._by_others: list[Event | LoadChange] = []
        """The rest, which hindsight leaves as it is."""
        if config.calibration:
            self._tracker.resume(config.calibration)

    @property
    def up(self) -> Vector:
        """The unit vector against gravity, in the base frame; z until the wrench shows another."""
        up: Vector = self._tracker.baseline.up.tolist()
        return up

    def update(
        self, signals: ArmSignals, motions: list[Motion], grips: Sequence[GripChange]
    ) -> Felt:
        """What these signals decide. It does not depend on where the steps are cut."""
        config, tracker, report = self.config, self._tracker, self._tracker.report
        tracker.parameters = config.contact
        tracker.carrier.has_fingers = (
            config.gripper is not None and config.gripper.kind != "suction"
        )
        external = tracker.update(signals, grips)
        others: list[Event | LoadChange] = [*self._limits.update(config.limits, external, signals)]
        if config.wrench is None:
            others += self._efforts.update(signals.joints, grips)
        if config.tactile is not None:
            others += self._tactile.update(signals.tactile, grips)
        if not report.found and not others:
            return Felt(external, [], [])
        own, report.found = report.found, []
        self._by_wrench += own
        self._by_others += sorted(others, key=BY_RECEIPT)
        events, loads = _sort_out(sorted(own + others, key=BY_RECEIPT))
        return Felt(external, list(self._merger.merge(events)), loads)

    def hindsight(self, begin_ns: int, end_ns: int) -> Callable[[Sequence[Grip]], Felt]:
        """The work that settles what was received in [begin_ns, end_ns), on any thread."""
        baseline, log = self._tracker.baseline, self._tracker.report.log
        events, loads = _sort_out(received_between(self._by_wrench, begin_ns, end_ns))
        others = received_between(self._by_others, begin_ns, end_ns)
        snapshot = Snapshot(
            blocks=received_between(log.blocks, begin_ns, end_ns),
            notes=[*received_between(log.notes, begin_ns, NEVER), *self._tracker.open_notes()],
            events=events,
            loads=loads,
            model=(baseline.empty or baseline.model).copy(),
            noise=baseline.noise.variance,
            sensor_in_tool=baseline.sensor_in_tool,
            to_tool=baseline.to_tool,
            up=baseline.up,
            lag_ns=baseline.lag_ns,
            reports_grips=_reports_grips(self.config),
            parameters=self.config.contact,
        )

        def work(grips: Sequence[Grip]) -> Felt:
            events, loads = _sort_out(sorted([*settle(snapshot, grips), *others], key=_BY_STAMP))
            return Felt(NO_SAMPLES, list(Merger().merge(events)), loads)

        return work

    def forget_before(self, time_ns: int) -> None:
        """Say that no take that is still to be settled begins before this receive time."""
        log = self._tracker.report.log
        forget_before(log.blocks, time_ns)
        forget_before(log.notes, time_ns)
        forget_before(self._by_wrench, time_ns)
        forget_before(self._by_others, time_ns)

    def state(self) -> dict[str, Any]:
        """Plain values to merge into `ArmModel.state`, under `wrench` and `anomaly`."""
        wrench = self._tracker.state()
        return {"wrench": wrench, "anomaly": self._tracker.anomalies.state()} if wrench else {}

    def resume(self, state: Mapping[str, Any]) -> None:
        """Carry on from a whole `ArmModel.state`; keys that are not ours are ignored."""
        if state.get("wrench"):
            self._tracker.resume(state["wrench"])
            self._tracker.anomalies.resume(state.get("anomaly") or {})
            self._merger = Merger(int(self._tracker.touching))

    def unobservable(self, seen: Set[str]) -> dict[str, str]:
        """Event types that need more than the signals `seen` so far, each with the reason."""
        reasons: dict[str, str] = {}
        limits = self.config.limits
        if not seen & {"wrench", "tactile", "joint_effort"}:
            reason = "the arm has no wrench, joint efforts or tactile array"
            reasons |= {"contact_start": reason, "contact_end": reason}
        if not (limits.force or limits.torque or limits.effort):
            reasons["force_limit"] = "no limits are configured"
        elif not seen & {"wrench", "joint_effort"}:
            reasons["force_limit"] = "the arm has no wrench or joint efforts"
        if not seen >= {"wrench", "pose"}:
            reasons["jam"] = "it needs a wrench and the tool's pose"
        if "wrench" not in seen:
            reasons["anomaly"] = "the arm has no wrench"
        return reasons


def _reports_grips(config: ArmConfig) -> bool:
    """Whether anything but its weight says that an object is held."""
    gripper = config.gripper
    return gripper is not None and (gripper.kind != "suction" or bool(gripper.topics))


def _sort_out(found: Sequence[Event | LoadChange]) -> tuple[list[Event], list[LoadChange]]:
    events = [item for item in found if isinstance(item, Event)]
    return events, [item for item in found if isinstance(item, LoadChange)]
