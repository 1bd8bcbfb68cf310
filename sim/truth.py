"""Events, read from the simulator's own contact forces. Positions in time are rows of the trace."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from sim.rig import STEP, Trace
from sim.scene import Array, Item
from sim.suction import HOLDING_LEVEL

Span = tuple[int, int]  # half-open rows

TOUCHING_N = 0.05
CONTACT_GAP = 50  # rows: shorter gaps are one contact, or one hold
STABLE_AFTER = 500
SLIDING_M_S = 0.01
CLOSED_M = 3e-4
_HANDLE = np.array([0, 0, -0.06])  # m from the pads, where a person takes hold of the tool


@dataclass(frozen=True)
class Event:
    """Something that truly happened at `row`."""

    type: str
    row: int
    details: dict[str, Any] = field(default_factory=dict)


def runs(mask: NDArray[np.bool_], bridge: int = 0) -> list[Span]:
    """The spans where `mask` holds, joined across gaps shorter than `bridge` rows."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    spans: list[Span] = []
    for start, end in edges.reshape(-1, 2).tolist():
        if spans and start - spans[-1][1] < bridge:
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def norm(vectors: Array) -> Array:
    """The length of each row."""
    lengths: Array = np.linalg.norm(vectors, axis=1)
    return lengths


def rotations(wxyz: Array) -> Rotation:
    """MuJoCo's quaternions as rotations."""
    return Rotation.from_quat(np.roll(wxyz, -1, axis=-1))


def _since_sealed(sealed: NDArray[np.bool_], pump_on: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`sealed`, with each of its spans prolonged for as long as the pump stays on."""
    held = sealed.copy()
    for start, end in runs(pump_on):
        held[start:end] = np.logical_or.accumulate(sealed[start:end])
    return held


class Truth:
    """Holds, contacts and the events that follow from them."""

    def __init__(
        self, trace: Trace, item: Item, intents: list[tuple[int, str]], suction: bool
    ) -> None:
        """Find the holds and contacts in `trace`. `intents` holds (row, primitive) in order."""
        self.trace, self.item, self.intents, self.suction = trace, item, intents, suction
        self.width = trace["width"][:, 0]
        parts = ("cup",) if suction else ("left", "right")
        self._on_object = [trace[f"{part}_on_object"] for part in parts]
        self.grip = np.min([norm(part[:, :3]) for part in self._on_object], axis=0)
        held = self.grip > TOUCHING_N
        if suction:
            # A leaking cup holds until the object leaves it; a vented one lets go with its vacuum.
            held &= _since_sealed(trace.vacuum > HOLDING_LEVEL, trace.finger_command <= 0)
        self.holds = [(a, b) for a, b in runs(held, CONTACT_GAP) if b - a > CONTACT_GAP]
        self.contact = self._contact()
        """The force and the point of the surroundings on the tool or its load, in the world."""
        self.contacts = runs(norm(self.contact[:, :3]) > TOUCHING_N, CONTACT_GAP)

    def _contact(self) -> Array:
        trace = self.trace
        contact, support = trace["on_tool"].copy(), trace["on_object"]
        guided = norm(trace.guiding_force) > 0
        handle = trace["tcp_position"] + rotations(trace["tcp_quaternion"]).apply(_HANDLE)
        contact[guided] = np.hstack([trace.guiding_force, handle])[guided]
        handling = np.zeros(len(trace), dtype=bool)
        supported = norm(support[:, :3]) > TOUCHING_N
        for start, end in self.holds:
            # One finger lands or leaves a moment before the other.
            handling[max(start - 100, 0) : end + 100] = True
            # The table that an object is picked from bears it until lift-off: that is not a push.
            airborne = [a for a, b in runs(~supported[start:end]) if b - a >= CONTACT_GAP]
            carried = slice(start + airborne[0] if airborne else end, end)
            contact[carried] += support[carried]
        if self.suction:
            # A cup pushes a standing object into the table, which then bears more than its weight.
            push = support[:, :3] + self.item.mass * trace.model.opt.gravity
            pushing = (self.grip > TOUCHING_N) & (push[:, 2] > 0) & ~contact[:, :3].any(axis=1)
            contact[pushing] = np.hstack([push, trace["cup_on_object"][:, 3:]])[pushing]
            return contact
        for finger in self._on_object:
            nudging = ~handling & (norm(finger[:, :3]) > TOUCHING_N)
            contact[nudging] = finger[nudging] * (-1, -1, -1, 1, 1, 1)
        return contact

    def mean_point(self, start: int, end: int) -> tuple[Array, Array]:
        """A contact's point, weighted by its force: in the world, and from between the pads."""
        weights, points = norm(self.contact[start:end, :3]), self.contact[start:end, 3:]
        to_tool = rotations(self.trace["tcp_quaternion"][start:end]).inv()
        on_tool = to_tool.apply(points - self.trace["tcp_position"][start:end])
        return np.average(points, 0, weights), np.average(on_tool, 0, weights)

    def events(self) -> list[Event]:
        """Every contact and gripper event, in time order."""
        found = list(self._misses())
        for span in self.contacts:
            found += self._contact_events(*span)
        for span in self.holds:
            found += self._hold_events(*span)
        return sorted(found, key=lambda event: event.row)

    def sliding(self, start: int, end: int) -> NDArray[np.bool_]:
        """For each row of a contact, whether the tool travels rather than presses."""
        velocity = uniform_filter1d(self.trace["tcp_velocity"][start:end], 50, axis=0)
        mask = np.zeros(end - start, dtype=bool)
        for a, b in runs(norm(velocity) > SLIDING_M_S, bridge=400):
            # Anything shorter is the give of the arm and the surface.
            mask[a:b] = (
                np.ptp(self.trace["tcp_position"][start + a : start + b], axis=0).max() > 0.015
            )
        return mask

    def opened_at(self, hold_end: int) -> bool:
        """Whether a hold ended because the operator opened the fingers."""
        target = self.trace.finger_command if self.suction else self.trace.finger_target
        return bool(target[hold_end - 1] > target[max(hold_end - 101, 0)])

    def _contact_events(self, start: int, end: int) -> Iterator[Event]:
        force = uniform_filter1d(self.contact[start:end, :3], 5, axis=0)
        peak = int(norm(force).argmax())
        peak_force = float(norm(force)[peak])
        speed = float(norm(self.trace["tcp_velocity"])[start])
        if speed > 0.07 and peak_force > 10:
            kind = "impact"
        elif self.sliding(start, end).mean() > 0.3:
            kind = "slide"
        else:
            kind = "push" if peak_force > 10 else "touch"
        details = {
            "kind": kind,
            "peak_force_n": peak_force,
            "direction": (force[peak] / peak_force).tolist(),
            "point_m": self.contact[
                start + int(norm(self.contact[start:end, :3]).argmax()), 3:
            ].tolist(),
            "speed_m_s": speed,
            "holding": any(a <= start < b for a, b in self.holds),
        }
        yield Event("contact_start", start, details)
        if end < len(self.trace):
            yield Event("contact_end", end, details)

    def _hold_events(self, start: int, end: int) -> Iterator[Event]:
        details = {
            "payload_kg": self.item.mass,
            "width_m": float(np.median(self.width[start:end])),
            "object_width_m": self.item.size[1],
            "grip_force_n": float(np.median(self.grip[start:end])),
        }
        yield Event("grasp", start, details)
        released = self.opened_at(end)
        if end < len(self.trace):
            yield Event("release" if released else "drop", end, details)
        quiet_since, stable = start, False
        # An object settles as the fingers close, and slides as they open: neither is a slip.
        for a, b, distance in [*self._slides(start + 100, end, released), (end, end, 0.0)]:
            if not stable and a - quiet_since >= STABLE_AFTER:
                stable = True
                yield Event("grasp_stable", quiet_since + STABLE_AFTER, details)
            if distance:
                yield Event(
                    "slip", a, {"distance_m": distance, "duration_s": (b - a) * STEP, **details}
                )
            quiet_since = b

    def _slides(self, start: int, end: int, released: bool) -> Iterator[tuple[int, int, float]]:
        """Spans in which the object moves over 2 mm across the pads, with the distance."""
        if end - start < 2:
            return
        turn = rotations(self.trace["in_hand_quaternion"][start:end])
        # A turn counts as the motion that it gives 2 cm from its axis.
        twist = 0.02 * (turn * turn[0].inv()).as_rotvec()[:, 1]
        place = np.column_stack([self.trace["in_hand_position"][start:end, ::2], twist])
        for a, b in runs(norm(np.diff(place, axis=0)) > 0.005 * STEP, bridge=150):
            distance = float(np.linalg.norm(place[b] - place[a]))
            if distance > 0.002 and not (released and self.opened_at(start + a)):
                yield start + a, start + b, distance

    def _misses(self) -> Iterator[Event]:
        """The moments at which an attempt to grasp has closed on nothing."""
        closed = self.trace.finger_command <= 0 if self.suction else self.width < CLOSED_M
        for start, end in runs(closed, bridge=100):
            intent = [primitive for row, primitive in self.intents if row <= start][-1]
            caught = any(a < end and start < b for a, b in self.holds)
            if start > 0 and intent == "grasp" and not caught:
                yield Event("grasp_miss", start)
