"""The pass with hindsight: the contact model, run both ways over a baseline fitted to the take."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from robot_annotate.core.annotations import Event, Evidence
from robot_annotate.core.contact_parameters import ContactParameters
from robot_annotate.core.samples import Floats, Mask, Times
from robot_annotate.physics.contact import log, slip, states
from robot_annotate.physics.contact.edges import PAST_EDGE, rise_age
from robot_annotate.physics.contact.figures import Totals, describe_direction
from robot_annotate.physics.contact.handling import LEAST_WEIGHT_N, LIFTED_M, weight_probability
from robot_annotate.physics.contact.log import STRIDE, Block, Finding, Note
from robot_annotate.physics.contact.memory import WANDER_MEMORY_S
from robot_annotate.physics.contact.take import Take, runs, smoothed
from robot_annotate.physics.evidence import Grip, LoadChange, LoadNews
from robot_annotate.physics.wrench.baseline import BLOCK_S, MODEL_ERROR_N
from robot_annotate.physics.wrench.model import WrenchModel
from robot_annotate.physics.wrench.noise import LEVELS
from robot_annotate.physics.wrench.ticks import TICK_NS, TICK_S
from robot_annotate.physics.wrench.trace import BLOCK, COARSE, HALF_WIDTHS, HISTORY, MEDIUM

_MARGIN = BLOCK
"""Ticks next to a contact that are not trusted to be free."""
_LIVE_NOISE_TICKS = 40
"""The live pass's noise counts as much as this many of the take's own ticks."""
_SWAY_KNOTS = round(3 / (STRIDE * TICK_S))
_SWAY_MARGIN = 3.0
"""A contact is this many times the baseline's usual movement in that many knots."""
_EVEN_RATIO = 1.1
"""A peak of this many times the least force is as likely a contact as not."""
_CHUNK = 4000
_WEIGHED_M = 0.03
"""An object is weighed once the tool is this far from where it took hold."""


class Snapshot(NamedTuple):
    """All that settling needs. Nothing in it is changed afterwards."""

    blocks: Sequence[Block]
    notes: Sequence[Note]
    events: Sequence[Event]
    loads: Sequence[LoadChange]
    """What the live pass decided."""
    model: WrenchModel
    """Of the empty tool."""
    noise: Floats
    sensor_in_tool: Floats | None
    to_tool: Floats | None
    up: Floats
    lag_ns: int
    reports_grips: bool
    parameters: ContactParameters


class _Contact(NamedTuple):
    """A half-open span of ticks."""

    start: int
    end: int
    probability: float


def settle(snapshot: Snapshot, grips: Sequence[Grip]) -> list[Event | LoadChange]:
    """The settled events and loads of the wrench, in no particular order."""
    if snapshot.blocks:
        settling = _Settling(snapshot)
        if np.count_nonzero(settling.free) > 2 * BLOCK:
            return list(settling.run(grips))
    # With no free motion to fit a baseline to, hindsight knows less than the live pass did.
    return [*snapshot.events, *snapshot.loads]


class _Settling:
    """Starts from the live pass's account of which ticks are free, and improves on it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._known = snapshot
        self._take = take = Take(snapshot.blocks)
        touching, self._crept, self._excused = np.zeros((3, len(take.stamps)), bool)
        self._steps: list[int] = []
        for note in snapshot.notes:
            begin, end = take.tick_at(note.begin_ns), take.tick_at(note.end_ns)
            if note.finding is Finding.CONTACT:
                touching[max(begin - _MARGIN, 0) : end] = True
            elif note.finding is Finding.CREEP:
                self._crept[begin:end] = True
            elif note.finding is Finding.STEP_UNDONE:
                begin = self._steps.pop() if self._steps else 0
                touching[begin:end], self._excused[begin:end] = True, False
            elif note.finding is Finding.EXCUSED:
                self._excused[max(begin - _MARGIN // 2, 0) : end] = True
            elif begin < len(touching):
                self._steps.append(begin)
                self._excused[begin : end + _MARGIN] = True
        self._excused |= np.repeat([block.handling for block in take.blocks], BLOCK) & ~touching
        self._crept[:_MARGIN] = True
        self.free: Mask = ~(touching | self._crept | self._excused)
        self._least = self._least_forces()
        self._residual = take.wrench
        self._noise = snapshot.noise[:, :, :3]

    def run(self, grips: Sequence[Grip]) -> Iterator[Event | LoadChange]:
        """Fit the baseline, find the contacts, and do both again without those contacts."""
        known, take = self._known, self._take
        self._residual = take.fit(self.free, self._steps, known.model, known.noise)
        sway = min(_SWAY_MARGIN * self._sway(), known.parameters.baseline_wander)
        self._least = np.maximum(self._least, sway)
        contacts = list(self._find_contacts())
        free = ~(self._excused | self._crept)
        for contact in contacts:
            free[max(contact.start - _MARGIN // 2, 0) : contact.end + _MARGIN // 2] = False
        if np.count_nonzero(free) > 2 * BLOCK:
            self.free = free
            self._residual = take.fit(free, self._steps, known.model, known.noise)
            contacts = list(self._find_contacts())
        for first, end, slide in self._slides():
            disturbed = [c for c in contacts if c.start < end and first < c.end]
            if all(first <= contact.start and contact.end <= end for contact in disturbed):
                contacts = [contact for contact in contacts if contact not in disturbed]
                yield slide
        for contact in contacts:
            yield from self._events(contact)
        yield from self._kept(contacts)
        for grip in grips:
            yield from self._weigh(grip)

    def _least_forces(self) -> Floats:
        """The least contact force in each block, where later steps of the baseline count too."""
        least = np.array([block.least_force for block in self._known.blocks])
        fading = np.arange(len(least)) * (BLOCK_S / WANDER_MEMORY_S)
        return np.exp(np.maximum.accumulate((np.log(least) - fading)[::-1])[::-1] + fading)

    def _sway(self) -> float:
        """How far (N) the bias often moves in a few seconds of free motion with no step."""
        take = self._take
        bias = (take.baseline - take.tool)[:, :3]
        posed = np.repeat([block.has_pose for block in take.blocks], BLOCK)
        breaks = (~self.free | take.carrying | ~posed)[take.knots].cumsum()
        unbroken = breaks[_SWAY_KNOTS:] == breaks[:-_SWAY_KNOTS]
        if np.count_nonzero(unbroken) < _SWAY_KNOTS:
            return 0.0
        moved = (bias[_SWAY_KNOTS:] - bias[:-_SWAY_KNOTS])[unbroken]
        return float(np.percentile(np.linalg.norm(moved, axis=1), 75))

    def _find_contacts(self) -> Iterator[_Contact]:
        take = self._take
        force = np.stack([smoothed(self._residual[:, :3], s) for s in range(len(HALF_WIDTHS))])
        levels = take.at_ticks(take.levels)
        self._learn_noise(force, levels)
        motion = take.at_ticks(take.motion[:, log.MOTION_VARIANCE])
        widest = states.widest_scales(self._noise)[levels]
        floor = np.repeat((self._least * states.FLOOR_SHARE) ** 2, BLOCK)
        likelihoods = np.empty(len(levels))
        for first in range(0, len(levels), _CHUNK):
            part = slice(first, first + _CHUNK)
            variance = self._noise[:, levels[part]] + motion[part, None]
            variance = np.maximum(variance, floor[part, None])
            ratios = states.log_ratios(force[:, part], variance, widest[part])
            likelihoods[part] = states.likelihoods(ratios)
        likelihoods[self._excused] = 0.1
        # The first block is padded, and the last ticks have no motion after them.
        likelihoods[:_MARGIN] = likelihoods[-_MARGIN // 2 :] = 1.0
        chances = states.smooth(likelihoods.tolist())
        gap = round(self._known.parameters.gap / TICK_S)
        spans = []
        for start, end in runs(chances > 0.5, gap - HALF_WIDTHS[MEDIUM]):
            sizes = np.linalg.norm(force[MEDIUM, start:end], axis=1)
            # A wobble of the baseline is seldom larger than the least force, and far less
            # often twice as large.
            sides = slice(max(start - 4 * BLOCK, 0), start), slice(end, end + 4 * BLOCK)
            beside = (
                force[MEDIUM, side][self.free[side] & (chances[side] < 0.5)] for side in sides
            )
            powers = [float((near**2).sum()) / len(near) for near in beside if len(near)]
            shaking = states.SHAKING_MARGIN * math.sqrt(min(powers, default=0.0))
            odds = (
                float(sizes.max() / max(self._least[start // BLOCK], shaking)) ** 4 / _EVEN_RATIO**4
            )
            if odds > 1 and end > 2 * _MARGIN and start < len(levels) - _MARGIN:
                chance = float(chances[start:end].max()) * odds / (1 + odds)
                spans.append(_Contact(start if start > 2 * _MARGIN else 0, end, chance))
        for index, span in enumerate(spans):
            earliest = spans[index - 1].end if index else 0
            latest = spans[index + 1].start if index + 1 < len(spans) else len(levels)
            yield self._dated(span, earliest, latest)

    def _learn_noise(self, force: Floats, levels: Times) -> None:
        noise = self._known.noise[:, :, :3].copy()
        for level in range(LEVELS):
            seen = force[:, self.free & (levels == level)]
            if count := seen.shape[1]:
                own, trust = (seen * seen).mean(axis=1), _LIVE_NOISE_TICKS / count
                # Live, a level that was hardly tried has a cautious variance; it must not swamp.
                live = np.minimum(noise[:, level], own * (1 + 4 * trust))
                noise[:, level] = (own + trust * live) / (1 + trust)
        self._noise = np.minimum.accumulate(noise[:, ::-1], axis=1)[:, ::-1]

    def _dated(self, contact: _Contact, earliest: int, latest: int) -> _Contact:
        """Fit a ramp to each edge, within the quiet ticks from `earliest` to `latest`."""
        force, (start, end, _) = self._residual[:, :3], contact
        earliest, latest = max(earliest, start - HISTORY), min(latest, end + HISTORY)
        if start > 2 * _MARGIN:
            start = earliest + _edge(
                force[earliest:end], start - earliest, self._least[start // BLOCK]
            )
        if end < len(force) and not self._excused[min(end + PAST_EDGE, len(force) - 1)]:
            end = latest - _edge(force[start:latest][::-1], latest - end, self._least[end // BLOCK])
        elif end < len(force):
            end = next((step for step in self._steps if abs(step - end) < 2 * STRIDE), end)
        return _Contact(start if start > _MARGIN else 0, max(end, start + 1), contact.probability)

    def _events(self, contact: _Contact) -> Iterator[Event]:
        take, known, (start, end, chance) = self._take, self._known, contact
        wrench = smoothed(self._residual[start:end], MEDIUM).astype(float)
        first, last = take.knot_at(start), take.knot_at(end)
        places = take.motion[first : last + 1 : BLOCK // STRIDE, log.PLACE]
        before = take.motion[max(first - 3, 0) : first + 1, log.PLACE]
        speed = math.dist(before[0], before[-1]) / (3 * STRIDE * TICK_S)
        start_ns, end_ns = take.stamps.item(start) - TICK_NS, take.stamps.item(end - 1)
        totals = Totals(start_ns, speed)
        totals.add(wrench, end_ns, float(np.linalg.norm(np.diff(places, axis=0), axis=1).sum()))
        to_base = None
        if known.to_tool is not None and known.blocks[start // BLOCK].has_pose:
            to_base = take.rotation((start + end) // 2) @ known.to_tool
        # A contact that is under way as the take begins, or as it ends, has no such edge in it.
        if start:
            force = wrench[:BLOCK, :3].mean(axis=0)
            level = take.levels[first]
            evidence: Evidence = {
                "force_N": round(math.hypot(*force), 2),
                "noise_N": round(math.sqrt(self._noise[MEDIUM, level].max()), 3),
                **describe_direction(force, to_base),
            }
            yield self._event("contact_start", start_ns, start, chance, evidence)
        if end < len(take.stamps):
            evidence = totals.describe(end_ns, to_base, known.sensor_in_tool)
            yield self._event("contact_end", end_ns, end, chance, evidence)

    def _event(
        self, type: str, stamp_ns: int, tick: int, chance: float, evidence: Evidence
    ) -> Event:
        stamp_ns, decided_ns, received_ns = self._times(stamp_ns, tick)
        return Event(
            type=type,
            stamp_ns=stamp_ns,
            decided_ns=decided_ns,
            received_ns=received_ns,
            confidence=round(min(chance, 0.99), 2),
            evidence=evidence,
        )

    def _times(self, stamp_ns: int, tick: int) -> tuple[int, int, int]:
        """As `Report.times`, with the end of the tick's block as the time of the decision."""
        block, stamp_ns = self._known.blocks[tick // BLOCK], stamp_ns - self._known.lag_ns
        return stamp_ns, max(block.last_tick * TICK_NS, stamp_ns), block.received_ns

    def _kept(self, contacts: list[_Contact]) -> Iterator[Event | LoadChange]:
        """What the live pass decided and hindsight has no better account of."""
        known, take = self._known, self._take
        touching = np.zeros(len(take.stamps) + 1, bool)
        for contact in contacts:
            touching[contact.start : contact.end] = True
        for event in known.events:
            jammed = event.type == "jam" and touching[take.tick_at(event.decided_ns)]
            if jammed or event.type == "anomaly":
                yield event
        for load, later in zip_longest(known.loads, known.loads[1:]):
            slid_out = (
                later and later.news is LoadNews.LOST and later.received_ns == load.received_ns
            )
            ending = slid_out or load.news in (LoadNews.LOST, LoadNews.SET_DOWN)
            if ending or (load.news is LoadNews.WEIGHED and not known.reports_grips):
                yield load

    def _slides(self) -> Iterator[tuple[int, int, LoadChange]]:
        """Each slide of a carried object, with the ticks that it disturbs."""
        take = self._take
        levels = take.at_ticks(take.levels)
        motion = take.at_ticks(take.motion[:, log.MOTION_VARIANCE])
        losses = [load for load in self._known.loads if load.news is LoadNews.LOST]
        for first, end in runs(take.carrying):
            # The slide that ends in a loss is the live pass's to report.
            lost = (take.tick_at(load.stamp_ns) - 2 * BLOCK for load in losses)
            weights = np.array([b.weight for b in take.blocks[first // BLOCK : end // BLOCK]])
            end = min([end, *(max(tick, first) for tick in lost if first - BLOCK < tick < end)])
            sizes = np.maximum(np.linalg.norm(weights, axis=1), 1e-9)
            weight = float(np.median(sizes))
            down = np.repeat(weights / sizes[:, None], BLOCK, axis=0)[: end - first]
            pull = (self._residual[first:end, :3] * down).sum(axis=1)
            noise = self._noise[(COARSE, MEDIUM), :][:, levels[first:end]]
            variance = (noise * down**2).sum(axis=2) + motion[first:end]
            for slide in slip.find_slides(pull, weight, np.sqrt(variance)):
                start = first + slide.start
                times = self._times(take.stamps.item(start), start)
                figures = (round(figure, 2) for figure in slide[2:])
                yield (
                    start - BLOCK // 2,
                    first + slide.end + BLOCK,
                    LoadChange(LoadNews.SLID, *times, *figures),
                )

    def _bias(self, knot: int) -> Floats:
        """What the baseline holds besides the empty tool."""
        bias: Floats = self._take.baseline[knot] - self._take.tool[knot]
        return bias

    def _weigh(self, grip: Grip) -> Iterator[LoadChange]:
        """Compare the baseline after the lift with the one before the effector closed."""
        take, known = self._take, self._known
        shut = take.tick_at(grip.shut_ns)
        opened = len(take.stamps) if grip.opened_ns is None else take.tick_at(grip.opened_ns)
        if not 0 < shut < opened:
            return
        if not known.blocks[shut // BLOCK].has_pose:
            weighed = (load for load in known.loads if load.news is LoadNews.WEIGHED)
            yield from (w for w in weighed if shut <= take.tick_at(w.decided_ns) < opened)
            return
        first = take.knot_at(shut)
        moved = take.motion[first : take.knot_at(opened) + 1, log.PLACE]
        moved = moved - moved[0]
        rise = moved @ known.up
        if rise.max() < LIFTED_M:
            return
        lifted = int((rise >= min(_WEIGHED_M, rise.max())).argmax())
        lift = int(np.flatnonzero(rise[: lifted + 1] < LIFTED_M / 4)[-1])
        after = slice(first + lifted, first + min(lifted + 3 * BLOCK // STRIDE, len(rise)))
        before = take.knot_at(max(take.tick_at(grip.closing_ns) - BLOCK, 0))
        gained = np.median(take.readings[after] - take.tool[after], axis=0) - self._bias(before)
        weight = math.hypot(*gained[:3])
        noise = self._noise[COARSE, take.levels[after.start]].max() / 2
        wander = self._least[shut // BLOCK] * states.FLOOR_SHARE
        sigma = math.sqrt(noise + wander**2 + MODEL_ERROR_N**2 / 4)
        chance = weight_probability(weight, sigma)
        felt = chance > 0.5 and weight > LEAST_WEIGHT_N
        tick = int(take.knots[first + lift])
        yield LoadChange(
            LoadNews.WEIGHED if felt else LoadNews.EMPTY,
            *self._times(take.stamps.item(tick), tick),
            round(weight, 3),
            round(sigma, 3),
            round(chance if felt else 1 - chance, 2),
        )


def _edge(force: Floats, noticed: int, least: float) -> int:
    """The index at which a force that was noticed at another index began to rise."""
    sizes = np.linalg.norm(smoothed(force[noticed : noticed + HISTORY], MEDIUM), axis=1)
    height = max(min(1.2 * least, 0.7 * sizes.max()), 0.2 * sizes[: 2 * BLOCK].max())
    plain = noticed + int((sizes >= height).argmax()) + PAST_EDGE
    plain = min(plain, len(force))
    direction = force[max(plain - 2 * PAST_EDGE, 0) : plain].mean(axis=0)
    return max(plain - round(rise_age(force[:plain] @ direction)), 0)
