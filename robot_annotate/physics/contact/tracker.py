"""The live pass: runs the contact model forward over the wrench, tick by tick."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.contact_parameters import ContactParameters
from robot_annotate.core.samples import NO_SAMPLES, Floats, Samples, Times
from robot_annotate.core.time import NEVER, SECOND
from robot_annotate.physics.contact import dating, states
from robot_annotate.physics.contact.anomaly import Anomalies
from robot_annotate.physics.contact.carrier import Carrier
from robot_annotate.physics.contact.excursion import Excursion
from robot_annotate.physics.contact.figures import describe_direction
from robot_annotate.physics.contact.handling import is_along
from robot_annotate.physics.contact.jam import Jams
from robot_annotate.physics.contact.log import Finding, Note
from robot_annotate.physics.contact.memory import WANDER_MEMORY_S, Memory, recall, store
from robot_annotate.physics.contact.report import Report
from robot_annotate.physics.evidence import GripChange, GripPhase
from robot_annotate.physics.wrench.baseline import BLOCK_S, MODEL_ERROR_N, Baseline
from robot_annotate.physics.wrench.model import WrenchModel
from robot_annotate.physics.wrench.ticks import AXES, BIAS, TICK_NS, WRENCH, Ticker, Ticks
from robot_annotate.physics.wrench.trace import (
    BLOCK,
    BLOCK_NS,
    COARSE,
    FINE,
    HALF_WIDTHS,
    REACH,
    Trace,
)
from robot_annotate.signals.arm_signals import ArmSignals

_SURE_ODDS = 20.0
_QUIET_SHARE = 0.6
"""Under this share of the least force, a tick of a free tool is not looked at."""
_HYSTERESIS = 0.005
"""The standard deviation of what a sensor goes on reading, as a share of the load that is gone."""
_UNCERTAINTY_SHARE = 0.06
"""In contact the deviation counts up to this share of the force, so that only a fall ends it."""
_WANDER_SIGMAS = 20.0
"""Surprises are rare, so the largest are this many times their root mean square."""
_STAYED_M = 0.01
"""A tool that has gone no further than this is in the same place."""
_MOST_WAITED = 200
"""Ticks for which a stored model waits for a pose."""
_UNKNOWN_N = 50.0
"""While the bias is less certain than this, the external wrench is given as zero."""


class Tracker:
    """Sorts what the wrench model leaves over into contacts, loads and changes of the baseline.

    The models change only at the end of a block, whose place is fixed by the stamps, and every
    other decision is made tick by tick. So nothing depends on where the steps were cut.
    """

    def __init__(self, parameters: ContactParameters) -> None:
        self.parameters = parameters
        self.baseline = Baseline()
        self.report = Report(self.baseline)
        self.carrier = Carrier(self.baseline, self.report)
        self.anomalies = Anomalies()
        self._jams = Jams()
        self._ticker = Ticker()
        self._memory = Memory()
        self._grips: deque[GripChange] = deque(maxlen=32)
        self._odds = 0.0
        self._excursion: Excursion | None = None
        self._ignore_until_ns = self._last_end_ns = 0
        self._first: tuple[int, Floats] | None = None
        """The first stamp and position, for as long as the tool may still have begun loaded."""
        self._doubtful_step: Floats | None = None
        """A step of the baseline that may have been a lighter push, with no pose to tell."""
        self._started = self._surveyed = False
        self._waited = 0
        self._widest: Times | None = None
        """See `states.widest_scales`; worked out when needed, and anew twice a second."""
        self._tune()

    def update(self, signals: ArmSignals, grips: Sequence[GripChange]) -> Samples:
        """Add what these signals decide to the report. Returns the external wrench."""
        self._grips.extend(grips)
        self.baseline.sensor_in_tool = signals.sensor_in_tool
        runs = self._ticker.update(signals)
        parts = [self._observe(run) for run in runs if not self._awaits_pose(run)]
        if len(parts) > 1:
            return Samples(*map(np.concatenate, zip(*parts, strict=True)))
        return parts[0] if parts else NO_SAMPLES

    def state(self) -> dict[str, Any] | None:
        """Plain values; None until there has been a wrench."""
        if not self._started:
            return None
        return self.baseline.state() | store(self._memory, self.carrier.now)

    def resume(self, state: dict[str, Any]) -> None:
        """Carry on from a `state`, one of format 1, or a calibration."""
        self.baseline.resume(state)
        self._memory, self.carrier.now = recall(state)
        if not self.carrier.now.payload:
            self.baseline.unload()
        self._tune()

    @property
    def touching(self) -> bool:
        """Whether a contact has been announced and has not ended."""
        return self._memory.touching

    def open_notes(self) -> list[Note]:
        """The note of an excursion that is still going on."""
        if not (excursion := self._excursion):
            return []
        finding = Finding.CONTACT if excursion.announced else Finding.EXCUSED
        return [Note(NEVER, finding, excursion.start_ns, NEVER)]

    def _awaits_pose(self, run: Ticks) -> bool:
        """A stored model that knows the tool's weight explains nothing without an orientation."""
        if self._started or run.has_pose or not self.baseline.model.weights[AXES].any():
            return False
        self._waited += len(run.rows)
        if self._waited > _MOST_WAITED:
            self.carrier.forget_payload()
            self.baseline.model = WrenchModel()
        return self._waited <= _MOST_WAITED

    def _observe(self, run: Ticks) -> Samples:
        baseline, trace, grips = self.baseline, self.baseline.trace, self._grips
        self.report.run = run
        if run.restart or not self._started:
            self._restart(run, trace)
        count = len(run.rows)
        external = np.zeros((count, 6))
        done = 0
        while done < count:
            stop = min(count, done + BLOCK - (run.first + done) % BLOCK)
            while grips and grips[0].received_ns <= run.received_ns[done]:
                self.carrier.take_grip(grips.popleft(), trace.end)
            if grips:
                stop = min(stop, int(run.received_ns.searchsorted(grips[0].received_ns)))
            rows = trace.extend(run.rows[done:stop], baseline.model)
            if self._knows_bias:
                external[done:stop] = trace.residual[FINE, rows]
            self._filter(trace, rows)
            if (run.first + stop) % BLOCK == 0:
                self._end_block(trace, trace.end - 1)
            done = stop
        stamps = np.arange(run.first * TICK_NS, (run.first + count) * TICK_NS, TICK_NS)
        return Samples(stamps, run.received_ns, external)

    def _restart(self, run: Ticks, trace: Trace) -> None:
        """Begin, or go on after a gap in which anything may have happened."""
        trace.restart(run)
        row, stamp_ns = trace.end, (run.first + REACH) * TICK_NS
        if self._memory.touching and not self._excursion:
            self._excursion = Excursion(
                self.baseline, row - 1, trace.stamp_ns(row), from_start=False
            )
            self._excursion.announced = True
        if self._excursion:
            self._excursion.loaded_ns = self._excursion.totals.counted_ns = stamp_ns
        elif self._started and not self.carrier.now.pick:
            self.baseline.model.loosen_bias()
            self.report.note(Finding.STEP, trace.stamp_ns(row), row)
        self._tune()
        if not self._knows_bias and (self._first or not self._started):
            self._first = trace.stamp_ns(row), trace.position(row - 1)
        self._started = True
        self._ignore_until_ns = self.baseline.learn_from_ns = stamp_ns
        self.baseline.forget_creep()

    def _tune(self) -> None:
        """Set the thresholds that hold until the end of the block."""
        baseline, parameters, contact = self.baseline, self.parameters, self._contact()
        step = max(1.5 * self._memory.step, _WANDER_SIGMAS * math.sqrt(baseline.wander))
        step = min(step, parameters.baseline_wander)
        self._least_force = max(parameters.least_force, step)
        self._floor = (self._least_force * states.FLOOR_SHARE) ** 2
        self._ceiling = math.inf
        if contact:
            self._floor = max(self._floor, (_HYSTERESIS * contact.totals.peak) ** 2)
            at_rest = baseline.noise.variance[COARSE, 0, :3].max()
            uncertain = _UNCERTAINTY_SHARE**2 * (contact.peak @ contact.peak)
            uncertain = min(
                uncertain, (2 * _UNCERTAINTY_SHARE) ** 2 * (contact.force @ contact.force)
            )
            uncertain = min(uncertain, (parameters.baseline_wander / 5) ** 2)
            self._ceiling = max(uncertain, at_rest + MODEL_ERROR_N**2, self._floor)
        self._knows_bias = baseline.model.covariance[BIAS, BIAS] < _UNKNOWN_N**2

    def _contact(self) -> Excursion | None:
        return self._excursion if self._memory.touching else None

    def _filter(self, trace: Trace, rows: slice) -> None:
        # While the tool is free, a tick with far less than the least force needs no arithmetic.
        strongest = np.abs(trace.residual[:, rows, :3]).max(axis=(0, 2)).tolist()
        quiet = self._least_force * _QUIET_SHARE
        if not self._excursion and max(strongest) < quiet:
            self._odds = 0.0
            return
        trace.assess(self.baseline.model, self.baseline.mass)
        if self._widest is None:
            self._widest = states.widest_scales(self.baseline.noise.variance)
        levels = trace.level[rows]
        variance = self.baseline.noise.variance[:, levels, :3] + trace.model_variance[:, rows, None]
        np.maximum(variance, self._floor, out=variance)
        if self._ceiling < math.inf:
            np.minimum(variance[COARSE], self._ceiling, out=variance[COARSE])
            np.minimum(variance, 4 * self._ceiling, out=variance)
        ratios = states.log_ratios(trace.residual[:, rows, :3], variance, self._widest[levels])
        first = max(rows.start, self._ignore_until_ns // TICK_NS - trace.offset)
        for row, likelihood in enumerate(states.likelihoods(ratios)[first - rows.start :], first):
            if not self._excursion and strongest[row - rows.start] < quiet:
                self._odds = 0.0
                continue
            self._odds = odds = states.advance(self._odds, likelihood)
            if (excursion := self._excursion) and likelihood > 1:
                excursion.loaded_ns = trace.stamp_ns(row)
            if odds > _SURE_ODDS and likelihood > 1 and not self._memory.touching:
                self._consider(trace, row, int(ratios[:, row - rows.start].argmax()))
            elif excursion and odds < 1:
                self._end_if_quiet(trace, excursion, row)

    def _consider(self, trace: Trace, row: int, scale: int) -> None:
        """Announce a contact, unless its force is too weak or may have another cause."""
        baseline, stamp_ns = self.baseline, trace.stamp_ns(row)
        force = trace.residual[scale, row, :3]
        size = math.hypot(*force)
        if size < self._least_force:
            return
        if not (excursion := self._excursion):
            start_ns = dating.onset_ns(baseline, self._last_end_ns, row, scale, force / size)
            excursion = self._excursion = Excursion(self.baseline, row, start_ns, bool(self._first))
        handling_force = self.parameters.handling_force
        if (
            self.carrier.explains(excursion, row, force, handling_force)
            or (not baseline.empty and excursion.reads_zero(baseline, trace.rows[row, WRENCH], row))
            or excursion.is_made_up(trace.smooth[scale, row, WRENCH], force)
            or self._may_undo_step(force)
        ):
            excursion.excused = True
            return
        if not excursion.stands_out(trace, row, scale, self._last_end_ns, handling_force):
            return
        excursion.announced = self._memory.touching = True
        excursion.first_force, excursion.announced_ns = force.copy(), stamp_ns
        self._jams.begin(excursion.start_ns)
        evidence: Evidence = {
            "force_N": round(size, 2),
            "noise_N": round(baseline.sigma(scale, row), 3),
            **describe_direction(force, baseline.to_base(row)),
        }
        confidence = self._memory.reliability * self._odds / (1 + self._odds)
        self.report.event("contact_start", excursion.start_ns, row, confidence, evidence)

    def _may_undo_step(self, force: Floats) -> bool:
        if (step := self._doubtful_step) is None:
            return False
        size = math.hypot(*step)
        back = -force @ step / size
        return bool(0 < back < 1.3 * size) and is_along(force, step / size, 0.0)

    def _end_if_quiet(self, trace: Trace, excursion: Excursion, row: int) -> None:
        # Smoothing lengthens a contact, and so narrows a gap, by about a half-width.
        assert self._widest is not None
        smoothing_ns = HALF_WIDTHS[self._widest[trace.level[row]]] * TICK_NS
        gap_ns = self.parameters.gap * SECOND
        if trace.stamp_ns(row) - excursion.loaded_ns > max(gap_ns - smoothing_ns / 2, gap_ns / 2):
            end_ns = excursion.loaded_ns - smoothing_ns
            if excursion.announced:
                end_ns = dating.return_ns(self.baseline, excursion, end_ns, row, self._least_force)
            self._close(trace, row, end_ns, was_contact=True)

    def _close(self, trace: Trace, row: int, end_ns: int, was_contact: bool) -> None:
        """End the excursion, if there is one."""
        excursion, self._excursion, self._odds = self._excursion, None, 0.0
        if not excursion:
            return
        baseline, memory = self.baseline, self._memory
        if excursion.announced or excursion.excused:
            baseline.learn_from_ns = max(baseline.learn_from_ns, trace.stamp_ns(row))
            finding = Finding.CONTACT if excursion.announced and was_contact else Finding.EXCUSED
            self.report.note(finding, excursion.start_ns, row)
        if excursion.announced:
            memory.touching = False
            if not trace.has_pose:
                self._first = None
            # A load leaves a sensor, and above all an estimate from joint torques, a little off.
            baseline.model.loosen_bias(
                min(0.1 * math.hypot(*excursion.peak), self.parameters.baseline_wander / 3)
            )
            memory.reliability += (was_contact - memory.reliability) / 5
            self._last_end_ns = end_ns = max(end_ns, excursion.start_ns + TICK_NS)
            excursion.count_up_to(trace, end_ns, row)
            to_base = baseline.to_base(trace.row_at(end_ns, row))
            evidence = excursion.totals.describe(end_ns, to_base, baseline.sensor_in_tool)
            self.report.event("contact_end", end_ns, row, min(memory.reliability, 0.95), evidence)

    def _end_block(self, trace: Trace, row: int) -> None:
        baseline, stamp_ns, memory = self.baseline, trace.stamp_ns(row), self._memory
        trace.assess(baseline.model, baseline.mass)
        received_ns = self.report.times(stamp_ns, row)[2]
        self.report.log.add_block(
            baseline, received_ns, self.carrier.is_busy(stamp_ns), self._least_force
        )
        baseline.age(row, memory.touching)
        if (stamp_ns + TICK_NS) % (SECOND // 2) == 0:
            self._widest = None
        memory.step *= 1 - BLOCK_S / WANDER_MEMORY_S
        if stamp_ns % SECOND == SECOND - TICK_NS or not self._surveyed:
            self._surveyed = True
            baseline.survey(row)
        if excursion := self._excursion:
            excursion.follow(baseline, row)
        if contact := self._contact():
            self._follow_contact(trace, contact, row)
        if handover := self.carrier.end_block(row, excursion, self.parameters.handling_force):
            self._close(trace, row, *handover)
            self._note_step(trace, row, handover.contact_end_ns or stamp_ns)
        elif excursion and (excursion.announced or excursion.excused):
            self._test_baseline(trace, excursion, row)
        elif self.carrier.is_busy(stamp_ns):
            baseline.learn_from_ns = stamp_ns
            baseline.forget_creep()
        else:
            self._follow_free_motion(trace, row)
        if self._first and math.dist(self._first[1], trace.position(row)) > _STAYED_M:
            self._first = None
        self._tune()

    def _follow_contact(self, trace: Trace, contact: Excursion, row: int) -> None:
        stamp_ns = trace.stamp_ns(row)
        if stamp_ns - contact.announced_ns < BLOCK_NS:
            self._return_creep(row, contact.first_force)
        contact.count_up_to(trace, contact.loaded_ns, row)
        force = trace.residual[COARSE, row, :3]
        in_place = math.dist(contact.origin, trace.position(row)) < 3 * _STAYED_M
        if in_place and force @ contact.first_force > 0 and contact.fell_ns is None:
            self.carrier.touched(row, force)
        size = math.hypot(*force)
        if evidence := self.anomalies.take("force_N", size, stamp_ns):
            self.report.event("anomaly", stamp_ns, row, Anomalies.CONFIDENCE, evidence)
        position = trace.position(row).tolist()
        if trace.has_pose and (jam := self._jams.take(stamp_ns, size, position, self.parameters)):
            self.report.event("jam", jam[0], row, Jams.CONFIDENCE, jam[1])

    def _follow_free_motion(self, trace: Trace, row: int) -> None:
        baseline, stamp_ns = self.baseline, trace.stamp_ns(row)
        baseline.learn(row)
        crept = math.hypot(*baseline.creep[:3].tolist())
        wander = self.parameters.baseline_wander
        allowed = 0.0 if trace.has_pose else wander
        if crept > max(
            allowed, min(1.25 * self._least_force, wander), 6 * baseline.sigma(COARSE, row)
        ):
            self._return_creep(row, baseline.creep[:3].copy())
        if stamp_ns - BLOCK_NS > baseline.learn_from_ns:
            block = trace.residual[:, row + 1 - BLOCK : row + 1, :3]
            shaking = (block[FINE] - block[COARSE]).ravel()
            vibration = math.sqrt(shaking @ shaking / BLOCK)
            if evidence := self.anomalies.take("vibration_N", vibration, stamp_ns):
                self.report.event("anomaly", stamp_ns, row, Anomalies.CONFIDENCE, evidence)

    def _return_creep(self, row: int, force: Floats) -> None:
        direction = force / max(math.hypot(*force), 1e-9)
        if self.baseline.creep[:3] @ direction > 2 * MODEL_ERROR_N:
            self.report.note(Finding.CREEP, self.baseline.creep_since_ns, row)
            self.baseline.return_creep(row)
            self.baseline.learn_from_ns = self.baseline.trace.stamp_ns(row + BLOCK)

    def _test_baseline(self, trace: Trace, excursion: Excursion, row: int) -> None:
        """Move the baseline to the reading, if the excursion has proved to be its change."""
        baseline, stamp_ns = self.baseline, trace.stamp_ns(row)
        lately = slice(row + 1 - BLOCK // 4, row + 1)
        zeroed = excursion.reads_zero(baseline, trace.rows[lately, WRENCH].mean(axis=0), row)
        # A sensor that was zeroed with an empty tool also reads zero when the object goes.
        zeroed &= not self.carrier.is_busy(stamp_ns)
        if self._is_made_up(trace, excursion, row):
            baseline.distrust(row)
            excursion.excused = False
            self._close(trace, row, stamp_ns, was_contact=excursion.announced)
            baseline.forget_creep()
        elif not excursion.announced:
            if (
                zeroed
                and not self._may_undo_step(excursion.force)
                and stamp_ns - excursion.seen_ns > BLOCK_NS // 2
            ):
                self._rebase(trace, row, trace.mean_residual(lately, baseline.model))
                self._close(trace, row, excursion.start_ns, was_contact=False)
                self._note_step(trace, row, excursion.start_ns)
            elif excursion.steady and self._may_undo_step(excursion.force):
                self._doubtful_step = None
                self._rebase(trace, row, trace.mean_residual(lately, baseline.model))
                self._close(trace, row, excursion.start_ns, was_contact=False)
                self.report.note(Finding.STEP_UNDONE, excursion.start_ns, row)
            elif excursion.steady and math.hypot(*excursion.force) < self._least_force:
                self._close(trace, row, stamp_ns, was_contact=False)
        elif not self.carrier.may_be_lifting(row) and (
            excursion.has_fallen_away(trace.has_pose, self.parameters.baseline_wander)
            or excursion.has_come_along(baseline, row, self.parameters.baseline_wander)
            or (zeroed and excursion.from_start and excursion.steady)
        ):
            self._end_at_new_level(trace, excursion, row)

    def _is_made_up(self, trace: Trace, excursion: Excursion, row: int) -> bool:
        stamp_ns, force = trace.stamp_ns(row), trace.residual[COARSE, row, :3]
        if stamp_ns - excursion.seen_ns < BLOCK_NS // 2 or self.carrier.is_busy(stamp_ns):
            return False
        readings = trace.smooth[COARSE, (row - BLOCK // 2, row), WRENCH]
        large = math.hypot(*force) > self._least_force
        return large and all(excursion.is_made_up(reading, force) for reading in readings)

    def _end_at_new_level(self, trace: Trace, contact: Excursion, row: int) -> None:
        """End a contact whose force has proved to be a weight or an offset."""
        baseline, now = self.baseline, self.carrier.now
        level = trace.mean_residual(slice(row + 1 - 2 * BLOCK, row + 1), baseline.model)
        size, wander = math.hypot(*level[:3]), self.parameters.baseline_wander
        end_ns = dating.new_level_ns(baseline, contact, level[:3], row, self.parameters)
        stepped = contact.is_plain_step()
        began_loaded = contact.began_loaded(trace, end_ns, row, wander)
        weak = math.hypot(*contact.peak) < wander and not contact.fell_ns
        lifted = trace.has_pose and not (weak or began_loaded or contact.fell_ns or now.payload)
        if lifted and now.phase is GripPhase.SHUT:
            if contact.departure is not None and contact.has_turned():
                baseline.learn_up(row, level[:3], contact.departure)
            self.carrier.weigh(row, contact.level_ns, contact.origin.tolist())
        else:
            if now.phase is GripPhase.OPEN and self.carrier.has_fingers and now.payload:
                self.carrier.forget_payload()
                level = trace.mean_residual(slice(row + 1 - BLOCK, row + 1), baseline.model)
            self._rebase(trace, row, level)
            if not began_loaded and (stepped or weak or not trace.has_pose):
                self._memory.step = max(self._memory.step, size)
            self._doubtful_step = None if trace.has_pose or stepped else level[:3]
        self._close(trace, row, end_ns, was_contact=began_loaded or not (stepped or weak))
        if began_loaded:
            self.report.note(Finding.CONTACT, 0, row)
            self._ignore_old_residuals(trace, row)
        else:
            self._note_step(trace, row, end_ns)
        self._first = None

    def _rebase(self, trace: Trace, row: int, level: Floats) -> None:
        sigma = self.baseline.sigma(COARSE, row) + 0.2 * math.hypot(*level[:3])
        self.baseline.shift(level, sigma)

    def _note_step(self, trace: Trace, row: int, stamp_ns: int) -> None:
        self.report.note(Finding.STEP, stamp_ns, row)
        self._ignore_old_residuals(trace, row)

    def _ignore_old_residuals(self, trace: Trace, row: int) -> None:
        """The smoothed ticks that follow a step still hold some of what came before it."""
        baseline = self.baseline
        baseline.forget_creep()
        baseline.learn_from_ns = trace.stamp_ns(row + BLOCK // 2)
        self._ignore_until_ns = trace.stamp_ns(row + REACH)
        self._last_end_ns = max(self._last_end_ns, trace.stamp_ns(row))
