"""Follows the object in the effector while recording, so that its weight is no contact."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND, NEVER
from robot_annotate.physics.contact import slip
from robot_annotate.physics.contact.edges import fall_end, step_index
from robot_annotate.physics.contact.excursion import Excursion
from robot_annotate.physics.contact.handling import (
    LET_GO_NS,
    LIFTED_M,
    Payload,
    Pick,
    is_descending,
    weight_probability,
)
from robot_annotate.physics.contact.report import Report
from robot_annotate.physics.evidence import GripChange, GripPhase, LoadNews
from robot_annotate.physics.wrench.baseline import MODEL_ERROR_N, Baseline
from robot_annotate.physics.wrench.trace import BLOCK, COARSE, MEDIUM

_SLIDE_NS = 180 * MILLISECOND
"""Time for an object to slide out or be caught, and for opening fingers to be reported."""
_CLOSING_NS = 4000 * MILLISECOND
"""Fingers that are said to be closing for longer are no excuse for a force."""
_STUCK_NS = 1000 * MILLISECOND
"""An object that is still felt this long after the effector opened has stayed with it."""
_PLAIN_N = 0.8
"""A smaller fall of force is not dated."""
_FREE_FALL_M = 0.06
"""A tool that goes on this far without its object's weight has not met a support."""


class Situation(Struct):
    """What the effector is doing, and what it holds."""

    phase: GripPhase = GripPhase.OPEN
    opened_ns: int = 0
    """When it last opened after being shut."""
    handling_until_ns: int = 0
    closing: Pick | None = None
    """Where the fingers began to close, while they do."""
    pick: Pick | None = None
    payload: Payload | None = None
    letting_go: bool = False
    """Whether it has opened, and the wrench has yet to show the object's going."""
    leaving: Pick | None = None
    """Where it let go, while it still feels a little there: a cup's press, or an offset."""


class Handover(NamedTuple):
    """The baseline has gained or lost an object's weight."""

    contact_end_ns: int
    """When a contact that is in progress ended."""
    was_contact: bool
    """False if what seemed to be a contact was only the object's fall."""


class Carrier:
    """Explains the forces of picking, sliding and letting go, and gives the news of the load."""

    def __init__(self, baseline: Baseline, report: Report) -> None:
        self._baseline, self._report = baseline, report
        self.now = Situation()
        self.has_fingers = True
        """False for a suction cup or a bare tool, which must press on an object to lift it."""

    def take_grip(self, grip: GripChange, row: int) -> None:
        """Take a change of the effector that was received before this row."""
        now, trace = self.now, self._baseline.trace
        if not self.has_fingers and grip.phase is not GripPhase.OPEN:
            now.phase, now.letting_go = grip.phase, False
            return
        here = Pick(grip.stamp_ns, trace.position(trace.row_at(grip.stamp_ns, row - 1)).tolist())
        now.closing, now.handling_until_ns, now.letting_go = None, 0, False
        if grip.phase is GripPhase.CLOSING:
            now.closing = None if now.payload else here
            now.handling_until_ns = trace.stamp_ns(row) + _CLOSING_NS
        elif grip.phase is GripPhase.SHUT:
            now.pick = None if now.payload else here
        else:
            now.pick = None
            if now.phase is not GripPhase.OPEN or now.payload:
                now.opened_ns, now.letting_go = grip.stamp_ns + self._baseline.lag_ns, True
                now.handling_until_ns = trace.stamp_ns(row) + (LET_GO_NS if self.has_fingers else 0)
        now.phase = grip.phase

    def touched(self, row: int, force: Floats) -> None:
        """Take a push on something, which a suction cup may be about to lift."""
        trace = self._baseline.trace
        if not self.has_fingers and trace.has_pose and not self.now.payload:
            stamp_ns, position = trace.stamp_ns(row), trace.position(row).tolist()
            self.now.pick = Pick(stamp_ns, position, stamp_ns, force.tolist())

    def is_busy(self, stamp_ns: int) -> bool:
        """Whether the load is changing, so that the baseline must not be learned."""
        now = self.now
        gone = now.payload is not None and now.payload.gone_ns is not None
        return gone or bool(now.pick or now.leaving) or stamp_ns < now.handling_until_ns

    def may_be_lifting(self, row: int) -> bool:
        """Whether the residual may be a weight that is about to be weighed."""
        pick, trace = self.now.pick, self._baseline.trace
        if not pick or not trace.has_pose:
            return False
        return not pick.push or bool(trace.residual[COARSE, row, :3] @ pick.push < 0)

    def explains(
        self, excursion: Excursion, row: int, force: Floats, handling_force: float
    ) -> bool:
        """Whether the effector and its object may yet account for this force."""
        now, baseline = self.now, self._baseline
        stamp_ns, payload = baseline.trace.stamp_ns(row), now.payload
        handling = stamp_ns < now.handling_until_ns
        if (handling or now.leaving) and math.hypot(*force) < handling_force:
            return True
        for pick in filter(None, (now.pick, now.closing if handling else None)):
            if pick.explains(baseline, row, force, handling_force):
                return True
        if not payload or not payload.could_cause(
            baseline, row, force, baseline.sigma(MEDIUM, row)
        ):
            return False
        if handling:
            return True
        lightened = force @ baseline.weight(row) < 0
        if lightened and payload.is_landing(baseline, row):
            return False
        if payload.gone_ns is not None and not self._was_descending(excursion.start_ns, row):
            return True
        return stamp_ns - excursion.seen_ns < 2 * _SLIDE_NS

    def end_block(
        self, row: int, excursion: Excursion | None, handling_force: float
    ) -> Handover | None:
        """Weigh, or unload, if it is time to."""
        now, baseline = self.now, self._baseline
        touching = excursion is not None and excursion.announced
        if now.letting_go:
            # A cup goes on pressing after it has let go, and that is still the same contact.
            handover = self._let_go(row, touching, handling_force if self.has_fingers else _PLAIN_N)
            if handover or self.has_fingers:
                return handover
        if now.leaving:
            return self._leave(now.leaving, row, touching)
        if now.payload:
            return self._follow(now.payload, row, touching)
        closing = baseline.trace.has_pose and baseline.trace.stamp_ns(row) < now.handling_until_ns
        if closing and now.closing and now.closing.shows_weight(baseline, row):
            now.pick, now.closing = now.closing, None
        if not (pick := now.pick):
            return None
        if pick.shows_weight(baseline, row):
            end_ns = self._end_of_push(excursion, row) if excursion and touching else 0
            self.weigh(row, pick.lift_ns or pick.stamp_ns, pick.position)
            return Handover(end_ns, was_contact=True)
        if pick.is_over(baseline, row):
            now.pick = None
            lifted = baseline.trace.has_pose and pick.rise(baseline, row) > LIFTED_M
            if lifted and not excursion and not pick.push:
                size = math.hypot(*baseline.trace.residual[COARSE, row, :3])
                sigma = math.hypot(baseline.sigma(COARSE, row), MODEL_ERROR_N)
                chance = 1 - weight_probability(size, sigma)
                lift_ns = pick.lift_ns or pick.stamp_ns
                self._report.load(LoadNews.EMPTY, lift_ns, row, size, sigma, chance)
            baseline.model.loosen_bias(MODEL_ERROR_N)
        return None

    def weigh(self, row: int, lift_ns: int, picked_at: list[float]) -> None:
        """Take the residual to be the weight of an object that was lifted at this stamp."""
        baseline, trace = self._baseline, self._baseline.trace
        wrench = trace.residual[COARSE, row - BLOCK // 4 : row + 1].mean(axis=0)
        sigma = baseline.sigma(COARSE, row)
        weight = baseline.load(row, wrench, sigma + 0.1 * math.hypot(*wrench[:3]))
        self.now.pick = None
        self.now.payload = Payload(weight, picked_at, calm_ns=trace.stamp_ns(row), sigma=sigma)
        chance = weight_probability(weight, sigma)
        self._report.load(LoadNews.WEIGHED, lift_ns, row, weight, sigma, chance)

    def forget_payload(self) -> None:
        """Go back to the empty tool."""
        self._baseline.unload()
        self.now.payload = None

    def _follow(self, payload: Payload, row: int, touching: bool) -> Handover | None:
        baseline, trace = self._baseline, self._baseline.trace
        stamp_ns = trace.stamp_ns(row)
        payload.follow(baseline, row)
        if touching or stamp_ns < self.now.handling_until_ns:
            payload.calm_ns = stamp_ns
        elif payload.gone_ns is None:
            self._report_slides(payload, row)
        if payload.gone_ns is None:
            return None
        moved = trace.position(row) - payload.gone_at
        payload.placed |= touching
        if payload.placed and moved @ baseline.up > LIFTED_M:
            left_ns = self._last_fall_ns(payload.gone_ns - 2 * _SLIDE_NS, row)
            return self._unload(LoadNews.SET_DOWN, left_ns or payload.gone_ns, row)
        supported = (
            payload.placed or not trace.has_pose or self._was_descending(payload.gone_ns, row)
        )
        if supported and math.hypot(*moved) < _FREE_FALL_M:
            return None
        return self._lose(payload, row) if stamp_ns - payload.gone_ns > _SLIDE_NS else None

    def _let_go(self, row: int, touching: bool, handling_force: float) -> Handover | None:
        """End the carry, and the contact of placing, once the force has settled after opening."""
        now, baseline, trace = self.now, self._baseline, self._baseline.trace
        waited_ns = trace.stamp_ns(row) - now.opened_ns
        if waited_ns < _SLIDE_NS * 2 // 3:
            return None
        empty = baseline.empty or baseline.model
        left = trace.mean_residual(slice(row - 2, row + 1), empty)[:3]
        earlier = trace.mean_residual(slice(row - 8, row - 5), empty)[:3]
        size, sigma = math.hypot(*left), baseline.sigma(MEDIUM, row)
        hanging = now.payload and math.dist(left, baseline.weight(row)) < 0.3 * now.payload.weight
        if size > handling_force or hanging or math.dist(left, earlier) > 4 * sigma + 0.2:
            now.letting_go = trace.stamp_ns(row) < now.handling_until_ns + _STUCK_NS
            return None
        now.letting_go = False
        if not (now.payload or touching):
            return None
        if size > 3 * sigma + MODEL_ERROR_N:
            now.leaving = Pick(trace.stamp_ns(row), trace.position(row).tolist())
        gone_ns = (now.payload and now.payload.gone_ns) or NEVER
        placed = touching or gone_ns >= now.opened_ns or self._was_descending(gone_ns, row)
        if now.payload and not placed:
            return self._lose(now.payload, row)
        end_ns = self._last_fall_ns(now.opened_ns - LET_GO_NS // 2, row) or now.opened_ns
        if now.payload:
            return self._unload(LoadNews.SET_DOWN if touching else None, end_ns, row)
        return Handover(end_ns, was_contact=True)

    def _leave(self, leaving: Pick, row: int, touching: bool) -> Handover | None:
        """Take what is still felt, once the tool is clear of the object, to be an offset."""
        baseline, trace = self._baseline, self._baseline.trace
        clear = math.dist(leaving.position, trace.position(row)) > LIFTED_M
        if not (touching or clear or trace.stamp_ns(row) - leaving.stamp_ns > 3 * _STUCK_NS):
            return None
        self.now.leaving = None
        if touching:
            return None
        offset = trace.residual[COARSE, row]
        baseline.shift(offset, baseline.sigma(COARSE, row) + 0.2 * math.hypot(*offset[:3]))
        return Handover(leaving.stamp_ns, was_contact=False)

    def _lose(self, payload: Payload, row: int) -> Handover:
        baseline, trace = self._baseline, self._baseline.trace
        assert payload.gone_ns is not None
        rows = slice(trace.row_at(payload.gone_ns - 3 * _SLIDE_NS, row), row + 1)
        weight = baseline.weight(row)
        down = weight / max(math.hypot(*weight), 1e-9)
        lost = -trace.unexplained(rows, baseline.model, COARSE) @ down
        gone = step_index(lost, 0.75 * lost[-BLOCK:].mean())
        sliding = float(lost[max(gone - BLOCK, 0) : gone].sum()) / BLOCK
        noise = math.sqrt(baseline.noise.variance[COARSE, trace.level[row], :3] @ (down * down))
        if sliding > 1.5 * noise and (start := step_index(lost[:gone], sliding / 2)) < gone - 8:
            slid_ns = trace.stamp_ns(rows.start + start)
            self._report.load(LoadNews.SLID, slid_ns, row, sliding, noise, 0.9)
        return self._unload(LoadNews.LOST, trace.stamp_ns(rows.start + gone), row)

    def _unload(self, news: LoadNews | None, stamp_ns: int, row: int) -> Handover:
        baseline, payload = self._baseline, self.now.payload
        assert payload
        if news:
            # The loaded model also doubts the object's inertia, which has gone with the object.
            noise = baseline.noise.variance[COARSE, baseline.trace.level[row], :3].max()
            empty_sigma = max(payload.sigma, math.sqrt(noise))
            weight, sigma = payload.weight, min(empty_sigma, baseline.sigma(COARSE, row))
            self._report.load(news, stamp_ns, row, weight, sigma, weight_probability(weight, sigma))
        self.forget_payload()
        return Handover(stamp_ns, was_contact=news is LoadNews.SET_DOWN)

    def _last_fall_ns(self, since_ns: int, row: int) -> int | None:
        """When the force last fell to its present level."""
        baseline, trace = self._baseline, self._baseline.trace
        rows = slice(trace.row_at(since_ns, row), row + 1)
        force = trace.unexplained(rows, baseline.empty or baseline.model, COARSE)
        force -= force[-BLOCK // 3 :].mean(axis=0)
        least = 0.25 * float(np.linalg.norm(force, axis=1).max())
        end = fall_end(force, max(least, _PLAIN_N, 5 * baseline.sigma(MEDIUM, row)))
        return None if end is None else trace.stamp_ns(rows.start + end)

    def _end_of_push(self, excursion: Excursion, row: int) -> int:
        """When a push turned into the pull of the object's weight."""
        baseline, trace = self._baseline, self._baseline.trace
        rows = slice(trace.row_at(excursion.start_ns, row), row + 1)
        weight = trace.residual[COARSE, row, :3]
        push = -trace.residual[MEDIUM, rows, :3] @ weight / math.hypot(*weight)
        pushed = np.flatnonzero(push > baseline.sigma(MEDIUM, row))
        return (
            trace.stamp_ns(rows.start + int(pushed[-1]) - 2) if len(pushed) else excursion.level_ns
        )

    def _was_descending(self, stamp_ns: int, row: int) -> bool:
        trace = self._baseline.trace
        return is_descending(trace, trace.row_at(stamp_ns, row), self._baseline.up)

    def _report_slides(self, payload: Payload, row: int) -> None:
        baseline, trace = self._baseline, self._baseline.trace
        first = max(row + 1 - slip.SPAN - BLOCK, trace.row_at(payload.calm_ns, row))
        rows = slice(first, row + 1)
        down = baseline.weight(row)
        down /= max(math.hypot(*down), 1e-9)
        noise = baseline.noise.variance[(COARSE, MEDIUM), :, :3] @ (down * down)
        sigmas = np.sqrt(noise[:, trace.level[rows]] + trace.model_variance[(COARSE, MEDIUM), rows])
        if (np.abs(trace.residual[COARSE, rows, :3] @ down) < 2 * sigmas[0]).all():
            return
        pull = trace.unexplained(rows, baseline.model, MEDIUM) @ down
        for slide in slip.find_slides(pull, payload.weight, sigmas):
            payload.calm_ns = trace.stamp_ns(first + slide.end)
            slid_ns = trace.stamp_ns(first + slide.start)
            self._report.load(LoadNews.SLID, slid_ns, row, *slide[2:])
