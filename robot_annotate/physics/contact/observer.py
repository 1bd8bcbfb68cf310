"""Runs the wrench model, and sorts what it leaves over into contact, payload and noise."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import msgspec
import numpy as np

from robot_annotate.core.annotations import Evidence
from robot_annotate.core.samples import Floats, Mask, Samples
from robot_annotate.core.time import MILLISECOND, NEVER
from robot_annotate.physics import ticks
from robot_annotate.physics.contact.cues import Cue, Detector, Step
from robot_annotate.physics.contact.noise import NoiseModel
from robot_annotate.physics.contact.payload import (
    HANDLING_FORCE_N,
    Payload,
    Pick,
    Upset,
    is_descending,
)
from robot_annotate.physics.contact.rezero import before_zeroing, is_rezero
from robot_annotate.physics.contact.touch import Touch, describe_direction
from robot_annotate.physics.contact.trace import (
    BLOCK,
    COARSE,
    FINE,
    HALF_WIDTHS,
    MEDIUM,
    REACH,
    Trace,
)
from robot_annotate.physics.ticks import REGRESSORS, TICK_NS, TICK_S, WRENCH, Ticker, Ticks
from robot_annotate.physics.wrench_model import GRAVITY, WrenchModel

SIGMAS = 6.0
_SLIP_SIGMAS = 3.5
_CALIBRATION_DOUBT = 10.0
_FELT_N = 0.3
LEAST_CONTACT_N = 0.9
_BLOCK_S = BLOCK * TICK_S
_HOLD_BACK = 10
_MOST_WAITED = 200
_UNKNOWN_N = 50.0
_MODEL_ERROR_N = 0.15
_LET_GO_NS = 250 * MILLISECOND


class WrenchObserver(Detector):
    """Gives `step.external`, and the cues touched, untouched, load, weighed, slid and lost."""

    def __init__(self) -> None:
        self._ticker = Ticker()
        self._trace = Trace()
        self._model = WrenchModel()
        self._noise = NoiseModel(len(HALF_WIDTHS))
        self._empty: WrenchModel | None = None
        self._touch: Touch | None = None
        self._pick: Pick | None = None
        self._closing: Pick | None = None
        self._payload: Payload | None = None
        self._finger_cues: deque[Cue] = deque(maxlen=32)
        self._gripping = False
        self._handling_until_ns = 0
        self._deaf_until_ns = 0
        self._free_from_ns = 0
        self._mass = 1.0
        self._sensor: Floats | None = None
        self._started = False
        self._last_end_ns = 0
        self._waited = 0
        self._lost = False
        self._weight_sign = -1.0
        self._cues: list[Cue] = []
        self._run: Ticks

    def update(self, step: Step) -> tuple[()]:
        self._finger_cues.extend(step.cues)
        self._cues, self._sensor = step.cues, step.signals.sensor_in_tool
        runs = self._ticker.update(step.signals)
        parts = [self._observe(run) for run in runs if not self._awaits_pose(run)]
        if parts:
            joined = map(np.concatenate, zip(*parts, strict=True))
            step.external = parts[0] if len(parts) == 1 else Samples(*joined)
        return ()

    def state(self) -> Any:
        if not self._started:
            return None
        situation = (self._touch, self._pick, self._payload, self._gripping, self._weight_sign)
        return {
            "model": self._model.state(),
            "empty": self._empty and self._empty.state(),
            "noise": self._noise.state(),
            "situation": msgspec.to_builtins(situation),
        }

    def resume(self, state: Any) -> None:
        self._model = WrenchModel.from_state(state["model"])
        self._mass = max(self._model.mass(), 0.5)
        if "situation" not in state:  # a calibration, from some other day
            self._model.covariance *= _CALIBRATION_DOUBT
            self._model.loosen_bias()
            return
        self._noise.resume(state["noise"])
        self._empty = state["empty"] and WrenchModel.from_state(state["empty"])
        kinds = tuple[Touch | None, Pick | None, Payload | None, bool, float]
        situation = msgspec.convert(state["situation"], kinds)
        self._touch, self._pick, self._payload, self._gripping, self._weight_sign = situation

    def _awaits_pose(self, run: Ticks) -> bool:
        """A stored model that knows the tool's weight explains nothing without an orientation."""
        if self._started or run.has_pose or not self._model.weights[ticks.UP].any():
            return False
        self._waited += len(run.rows)
        if self._waited > _MOST_WAITED:
            self._model = WrenchModel()
        return self._waited <= _MOST_WAITED

    def _observe(self, run: Ticks) -> Samples:
        trace, self._run = self._trace, run
        if run.restart or not self._started:
            self._restart(run)
        count = len(run.rows)
        external = np.empty((count, 6))
        done = 0
        while done < count:
            stop = min(count, done + BLOCK - (run.first + done) % BLOCK)
            while self._finger_cues and self._finger_cues[0].received_ns <= run.received_ns[done]:
                self._heed(self._finger_cues.popleft(), trace.end)
            if self._finger_cues:
                stop = min(
                    stop, int(run.received_ns.searchsorted(self._finger_cues[0].received_ns))
                )
            trace.extend(run.rows[done:stop], self._model, self._noise, self._mass)
            begin = trace.end - (stop - done)
            external[done:stop] = trace.residual[FINE, begin : trace.end]
            if self._model.covariance[ticks.BIAS, ticks.BIAS] > _UNKNOWN_N**2:
                external[done:stop] = 0.0  # the residual is still mostly bias
            self._scan(begin)
            if (run.first + stop) % BLOCK == 0:
                self._end_block(trace.end - 1)
            done = stop
        stamps = np.arange(run.first * TICK_NS, (run.first + count) * TICK_NS, TICK_NS)
        return Samples(stamps, run.received_ns, external)

    def _restart(self, run: Ticks) -> None:
        if self._started and not self._touch and not self._pick:
            self._model.loosen_bias()
        self._started = True
        self._trace.restart(run)
        if self._touch:  # what happened in the gap is unknown
            self._touch.counted_ns = self._touch.loaded_ns = (run.first + REACH) * TICK_NS
        self._deaf_until_ns = self._free_from_ns = (run.first + REACH) * TICK_NS

    def _say(self, kind: str, stamp_ns: int, row: int, evidence: Evidence) -> None:
        index = row + self._trace.offset - self._run.first
        decided, received = self._run.decided_ns[index], self._run.received_ns[index]
        self._cues.append(Cue(kind, stamp_ns, int(decided), int(received), evidence))

    def _heed(self, cue: Cue, row: int) -> None:
        trace = self._trace
        if cue.kind in ("stopped", "opening", "closed", "forget"):
            self._closing = None
        if cue.kind == "closing":
            self._handling_until_ns = NEVER
            if self._payload is None:
                self._closing = Pick(cue.stamp_ns, trace.position(row - 1).tolist())
        elif cue.kind == "stopped":
            self._handling_until_ns = 0
            self._gripping = True
            if self._payload is None or self._payload.weight < _FELT_N:
                self._unload()
                then = max(cue.stamp_ns // TICK_NS - trace.offset, row - 80)
                self._pick = Pick(cue.stamp_ns, trace.position(min(then, row - 1)).tolist())
        elif cue.kind in ("opening", "closed", "forget"):
            self._handling_until_ns = 0
            if self._gripping:
                self._handling_until_ns = trace.stamp_ns(row) + _LET_GO_NS
                if self._touch and self._payload:
                    self._let_go(self._touch, row, cue.stamp_ns)
            self._gripping, self._pick = False, None
            if self._payload:
                self._unload()
                self._deaf_until_ns = trace.stamp_ns(row + REACH)

    def _let_go(self, touch: Touch, row: int, opened_ns: int) -> None:
        """The fingers have left an object that was set down. The force says when, if it can."""
        trace = self._trace
        assert self._empty
        past = slice(row - 3 * BLOCK, row)
        felt = trace.residual[FINE, past, :3] + trace.smooth[past, :REGRESSORS] @ (
            self._model.weights[:, :3] - self._empty.weights[:, :3]
        )
        sizes = np.linalg.norm(felt, axis=1)
        loaded = np.flatnonzero(sizes > max(LEAST_CONTACT_N, 0.3 * sizes.max(), touch.threshold))
        last_ns = trace.stamp_ns(past.start + int(loaded[-1]) - 1) if len(loaded) else 0
        if last_ns < trace.stamp_ns(row - 2):
            end_ns = last_ns if last_ns > opened_ns - _LET_GO_NS // 2 else opened_ns
            self._end_touch(row, max(end_ns, touch.start_ns + TICK_NS))

    def _unload(self) -> None:
        if self._empty:
            self._model = self._empty
            self._model.loosen_bias(0.1)
        self._empty = self._payload = None
        self._free_from_ns = max(self._free_from_ns, self._trace.stamp_ns(self._trace.end + REACH))

    def _scan(self, row: int) -> None:
        trace = self._trace
        row = max(row, self._deaf_until_ns // TICK_NS - trace.offset)
        while row < trace.end:
            if self._touch:
                over = self._touch.follow(trace, row)
                if over is None:
                    return
                self._end_touch(over, self._touch.end_ns())
                row = over + 1
            else:
                row = self._search(row)

    def _search(self, begin: int) -> int:
        trace = self._trace
        rows = slice(begin, trace.end)
        force = trace.residual[:, rows, :3]
        squares = force * force
        variance = trace.noise[:, rows, :3] + trace.doubt[:, rows, None]
        score = (squares / variance).sum(axis=2)
        payload = self._payload
        if payload and payload.weight > _FELT_N and score[COARSE].max() > _SLIP_SIGMAS**2:
            # A slip's direction is known beforehand, so it takes less to believe one.
            slack = self._slack(rows)
            score[COARSE] *= np.where(slack, (SIGMAS / _SLIP_SIGMAS) ** 2, 1.0)
        if score.max() < SIGMAS**2 and not (payload and payload.upset):
            return trace.end
        least = min(LEAST_CONTACT_N, max(0.1 * payload.weight, 0.2)) if payload else LEAST_CONTACT_N
        hits = (score >= SIGMAS**2) & (squares.sum(axis=2) > least**2)
        for row, scales in enumerate(hits.T.tolist(), begin):
            if any(scales):
                self._consider(row, scales.index(True))
            if payload and payload.upset and not self._touch:
                self._follow_upset(payload, payload.upset, row)
            if self._touch or self._deaf_until_ns > trace.stamp_ns(row):
                return max(row + 1, self._deaf_until_ns // TICK_NS - trace.offset)
        return trace.end

    def _slack(self, rows: slice) -> Mask:
        """Which rows' residuals point the way that a loss of weight would."""
        force = self._trace.residual[COARSE, rows, :3]
        downs = np.array([self._down(row) for row in range(rows.start, rows.stop)])
        lost = -(force * downs).sum(axis=1)
        slack: Mask = lost > 0.8 * np.linalg.norm(force, axis=1)
        return slack

    def _consider(self, row: int, scale: int) -> None:
        trace, payload = self._trace, self._payload
        stamp_ns = trace.stamp_ns(row)
        force = trace.residual[scale, row, :3]
        size = math.hypot(*force)
        if not trace.rows[row, WRENCH].any():
            return
        if self._pick and self._pick.explains(trace, row, force, self._up(row)):
            return
        handling = stamp_ns < self._handling_until_ns
        if payload and payload.weight > _FELT_N:
            sigma = math.sqrt(trace.noise[scale, row, :3].max() + trace.doubt[scale, row])
            down = self._down(row)
            lightened = bool(force @ down < 0)
            if payload.could_cause(force, down, sigma):
                if payload.upset:
                    return
                if handling or not (lightened and payload.is_landing(trace, row)):
                    onset_ns = trace.onset_ns(row, scale, force, self._model.weights)
                    payload.upset = Upset(onset_ns, stamp_ns, lightened, is_descending(trace, row))
                    return
        variance = trace.noise[scale, row, :3] + trace.doubt[scale, row]
        if (force * force / variance).sum() < SIGMAS**2:
            return
        if size < (HANDLING_FORCE_N if handling else LEAST_CONTACT_N):
            return
        if self._closing and self._closing.explains(trace, row, force, self._up(row)):
            return
        if (zeroed := is_rezero(trace, row, force)) is not False:
            if zeroed:
                self._model.weights[ticks.BIAS] -= before_zeroing(trace, row)
                self._model.loosen_bias()
                self._free_from_ns = trace.stamp_ns(row + REACH)
                self._deaf_until_ns = trace.stamp_ns(row + BLOCK)
            return
        if trace.level[row] == 0 and size < HANDLING_FORCE_N:
            pushes = trace.residual[min(scale, MEDIUM), row - 6 : row + 1, :3] @ force
            if pushes.min() < 0.4 * size**2:
                return
        self._begin_touch(row, scale, trace.onset_ns(row, scale, force, self._model.weights))

    def _follow_upset(self, payload: Payload, upset: Upset, row: int) -> None:
        trace = self._trace
        force = trace.residual[MEDIUM, row, :3]
        share = 1 + float(force @ self._down(row)) / payload.weight
        sigma = math.sqrt(trace.noise[MEDIUM, row, :3].max() + trace.doubt[MEDIUM, row])
        settled = abs(share - 1) * payload.weight < max(2.5 * sigma, 0.08 * payload.weight)
        verdict = payload.judge(upset, trace.stamp_ns(row), share, settled)
        if verdict is None:
            return
        if verdict == "contact":
            if trace.stamp_ns(row) >= self._handling_until_ns:
                payload.upset = None
                if math.hypot(*force) > LEAST_CONTACT_N:
                    self._begin_touch(row, MEDIUM, upset.onset_ns)
                else:
                    self._model.loosen_bias(math.hypot(*force))
            return
        if not upset.reported:
            upset.reported = True
            lost = round(min(1 - upset.least, 1.0) * payload.weight, 2)
            self._say("slid", upset.onset_ns, row, {"weight_lost_N": lost})
        if verdict == "caught":
            payload.upset = None
            self._free_from_ns = trace.stamp_ns(row)
        elif verdict == "lost":
            self._say("lost", upset.gone_ns, row, {"weight_lost_N": round(payload.weight, 2)})
            payload.upset = None
            self._deaf_until_ns = trace.stamp_ns(row + BLOCK)
            self._lost = True

    def _begin_touch(self, row: int, scale: int, onset_ns: int) -> None:
        trace = self._trace
        force = trace.residual[scale, row, :3]
        size = math.hypot(*force)
        onset_ns = max(onset_ns, self._last_end_ns + TICK_NS)
        before = max(onset_ns // TICK_NS - trace.offset, 0)
        speed = math.hypot(*trace.velocity(before))
        self._touch = Touch(onset_ns, speed, onset_ns, trace.stamp_ns(row), size)
        self._touch.tune(trace, row)
        if self._payload:
            self._payload.upset = None
        sigma = math.sqrt(trace.noise[scale, row, :3].mean() + trace.doubt[scale, row])
        evidence: Evidence = {"force_N": round(size, 2), "noise_N": round(sigma, 3)}
        evidence.update(describe_direction(force, self._to_base(row)))
        self._say("touched", onset_ns, row, evidence)

    def _end_touch(self, row: int, end_ns: int) -> None:
        touch, trace = self._touch, self._trace
        assert touch
        seen = min(row, trace.end - 1)
        touch.count_up_to(trace, min(touch.loaded_ns, trace.stamp_ns(seen)))
        self._say(
            "untouched", end_ns, row, touch.summary(end_ns, self._to_base(seen), self._sensor)
        )
        self._touch, self._last_end_ns = None, end_ns
        self._free_from_ns = trace.stamp_ns(row)

    def _sign(self) -> float:
        assert self._sensor is not None
        # A mass pushes against its acceleration, so its inertia shows which way the sensor counts.
        inertia = self._model.weights[ticks.ACCELERATION, :3]
        return -1.0 if np.trace(inertia @ self._sensor[:3, :3].T) > 0.1 else 1.0

    def _to_base(self, row: int) -> Floats | None:
        if self._sensor is None or not self._trace.has_pose:
            return None
        rotation: Floats = self._sign() * self._trace.rotation(row) @ self._sensor[:3, :3]
        return rotation

    def _up(self, row: int) -> Floats | None:
        if self._sensor is None or not self._trace.has_pose:
            return None
        up: Floats = self._trace.rows[row, ticks.UP] @ self._sensor[:3, :3]
        return up

    def _down(self, row: int) -> Floats:
        assert self._empty
        up = self._up(row)
        if up is not None:
            return up * self._weight_sign
        weight = self._trace.smooth[row, :REGRESSORS] @ (self._model.weights - self._empty.weights)
        down: Floats = weight[:3] / max(math.hypot(*weight[:3]), 1e-9)
        return down

    def _end_block(self, row: int) -> None:
        trace = self._trace
        stamp_ns = trace.stamp_ns(row)
        speed = math.sqrt(trace.speed_squared[row]) if trace.has_pose else None
        self._model.age(_BLOCK_S, speed)
        if self._empty:
            self._empty.age(_BLOCK_S, speed)
        self._tell_load(row)
        if self._lost:
            self._lost = False
            self._unload()
        if self._touch:
            self._touch.count_up_to(trace, min(self._touch.loaded_ns, stamp_ns))
            self._touch.tune(trace, row)
            if self._touch.is_offset(trace, row, self._to_base(row)):
                self._end_touch(row, max(self._touch.anchor_ns, self._touch.start_ns + TICK_NS))
                if self._gripping:
                    self._weigh(row)
                else:
                    self._model.loosen_bias()
        elif self._pick:
            if self._pick.is_over(trace, row):
                self._weigh(row)
        elif stamp_ns < self._handling_until_ns or (self._payload and self._payload.upset):
            self._free_from_ns = stamp_ns
        else:
            self._learn(row + 1 - _HOLD_BACK)

    def _tell_load(self, row: int) -> None:
        trace, block = self._trace, slice(row + 1 - BLOCK, row + 1)
        evidence: Evidence = {}
        if self._touch:
            evidence["force_N"] = math.hypot(*trace.residual[COARSE, row, :3].tolist())
            if trace.has_pose:
                evidence["position_m"] = trace.position(row).tolist()
        elif trace.stamp_ns(block.start) > self._free_from_ns and not self._pick:
            shaking = (trace.residual[FINE, block, :3] - trace.residual[COARSE, block, :3]).ravel()
            evidence["vibration_N"] = math.sqrt(shaking @ shaking / BLOCK)
        if evidence:
            self._say("load", trace.stamp_ns(row), row, evidence)

    def _weigh(self, row: int) -> None:
        trace = self._trace
        wrench = trace.residual[COARSE, row - BLOCK // 4 : row + 1].mean(axis=0)
        sigma = math.sqrt(trace.noise[COARSE, row, :3].max() + trace.doubt[COARSE, row])
        weight = math.hypot(*wrench[:3])
        self._empty = self._empty or self._model.copy()
        if trace.has_pose:
            self._model.add_body(trace.rows[row, ticks.UP], wrench, sigma + 0.1 * weight)
            weight /= (
                1
                + float(trace.smooth[row, ticks.ACCELERATION] @ trace.smooth[row, ticks.UP])
                / GRAVITY
            )
        else:
            self._model.weights[ticks.BIAS] += wrench
            self._model.loosen_bias(sigma + 0.1 * weight)
        up = self._up(row)
        if up is not None:
            self._weight_sign = math.copysign(1.0, up @ wrench[:3])
        position = self._pick.position if self._pick else trace.position(row).tolist()
        felt = weight > 3 * sigma
        self._pick, self._payload = None, Payload(weight if felt else 0.0, position)
        self._free_from_ns = trace.stamp_ns(row - _HOLD_BACK)
        if felt:
            self._say(
                "weighed", trace.stamp_ns(row), row, {"payload_mass_kg": round(weight / GRAVITY, 3)}
            )

    def _learn(self, end: int) -> None:
        trace = self._trace
        begin = max(end - BLOCK, self._free_from_ns // TICK_NS - trace.offset)
        if end <= begin:
            return
        rows = slice(begin, end)
        level = int(trace.level[rows].max())
        residual = trace.residual[:, rows]
        squares = residual * residual
        noise = trace.noise[:, end - 1, :3].mean(axis=1)
        doubt = trace.doubt[:, rows].mean(axis=1)
        if end - begin == BLOCK:
            before = trace.residual[:, begin - BLOCK // 2 : end - BLOCK // 2]
            change = residual - before
            squares = np.minimum(squares.mean(axis=1), (change * change).mean(axis=1))
            share = float(noise[COARSE] / (noise[COARSE] + doubt[COARSE] / 10))
            self._noise.learn(level, squares, _BLOCK_S * share)
        picked = trace.smooth[end - 1 : begin - 1 : -7]
        self._model.learn(
            picked[:, :REGRESSORS], picked[:, WRENCH], 2 * float(noise[COARSE]) + _MODEL_ERROR_N**2
        )
        self._mass = max(self._model.mass(), 0.5)
