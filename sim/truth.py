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

Span = tuple[int, int]  # half-open rows

TOUCHING_N = 0.05
CONTACT_GAP = 50  # rows: shorter gaps are one contact, or one hold
STABLE_AFTER = 500
SLIDING_M_S = 0.01
CLOSED_M = 3e-4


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


class Truth:
    """Holds, contacts and the events that follow from them."""

    def __init__(self, trace: Trace, item: Item, intents: list[tuple[int, str]]) -> None:
        """Find the holds and contacts in `trace`. `intents` holds (row, primitive) in order."""
        self.trace, self.item, self.intents = trace, item, intents
        self.width = trace["width"][:, 0]
        left, right = trace["left_on_object"], trace["right_on_object"]
        self.grip = np.minimum(norm(left[:, :3]), norm(right[:, :3]))
        self.holds = [
            (a, b) for a, b in runs(self.grip > TOUCHING_N, CONTACT_GAP) if b - a > CONTACT_GAP
        ]

        # Force and point of the surroundings on the tool or its load, in the base frame.
        self.contact = trace["on_tool"].copy()
        guided = norm(trace.guiding_force) > 0
        self.contact[guided] = np.hstack([trace.guiding_force, trace["tcp_position"]])[guided]
        handling = np.zeros(len(trace), dtype=bool)
        supported = norm(trace["on_object"][:, :3]) > TOUCHING_N
        for start, end in self.holds:
            # One finger lands or leaves a moment before the other.
            handling[max(start - 100, 0) : end + 100] = True
            # The table that an object is picked from bears it until lift-off: that is not a push.
            airborne = [a for a, b in runs(~supported[start:end]) if b - a >= CONTACT_GAP]
            carried = slice(start + airborne[0] if airborne else end, end)
            self.contact[carried] += trace["on_object"][carried]
        for finger in (left, right):
            nudging = ~handling & (norm(finger[:, :3]) > TOUCHING_N)
            self.contact[nudging] = finger[nudging] * (-1, -1, -1, 1, 1, 1)
        self.contacts = runs(norm(self.contact[:, :3]) > TOUCHING_N, CONTACT_GAP)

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
        target = self.trace.finger_target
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
        """The moments at which an attempt to grasp has shut the fingers on nothing."""
        for start, _ in runs(self.width < CLOSED_M, bridge=100):
            intent = [primitive for row, primitive in self.intents if row <= start][-1]
            pinching = any(a <= start + CONTACT_GAP and start < b for a, b in self.holds)
            if start > 0 and intent == "grasp" and not pinching:
                yield Event("grasp_miss", start)
