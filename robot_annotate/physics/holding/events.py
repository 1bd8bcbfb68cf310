"""Reads the events off the holding model's posteriors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from robot_annotate.core.annotations import Evidence, between
from robot_annotate.core.samples import Floats
from robot_annotate.core.time import MILLISECOND, NEVER
from robot_annotate.physics.effectors.effector import Ending, Stop
from robot_annotate.physics.evidence import LoadChange, LoadNews
from robot_annotate.physics.holding.model import HOLDING, TAKING_HOLD, State
from robot_annotate.physics.holding.observations import Touch, Visit

GRAVITY = 9.81
_STABLE_NS = 500 * MILLISECOND
"""A hold that has lasted this long with no slip is stable."""
_ONE_SLIDE_NS = 600 * MILLISECOND
"""Signs of sliding that are closer together than this are one slip."""
_SLIDE_OUT_NS = 140 * MILLISECOND
"""About how long an object takes to slide off a pad."""
_LOST_IN_MOTION = 0.9
"""The probability that a hold which ends with the tool at speed was not meant to."""
SLIDE_BEFORE_DROP = 0.7
"""The probability that a dropped object first slid, where no sensor felt it."""


class Finding(NamedTuple):
    """An event that is more probable than not."""

    type: str
    stamp_ns: int
    probability: float
    evidence: Evidence
    stop: int
    """The number of the stop at which its hold or attempt began."""


def findings(
    visits: Sequence[Visit], posteriors: Sequence[Floats], touch: Touch, now_ns: int
) -> Iterator[Finding]:
    """The events of a run of visits, as of the stamp `now_ns`."""
    # A closure is the stops from one opening of the effector to the next.
    ends = [i + 1 for i, v in enumerate(visits[:-1]) if v.stop.ending is not Ending.CLOSED_FURTHER]
    for first, end in pairwise([0, *ends, len(visits)]):
        yield from _closure(visits[first:end], posteriors[first:end], touch, now_ns)


def _closure(
    visits: Sequence[Visit], posteriors: Sequence[Floats], touch: Touch, now_ns: int
) -> Iterator[Finding]:
    taking = [float(posterior[TAKING_HOLD].sum()) for posterior in posteriors]
    taking[0] += float(posteriors[0][State.YIELD])  # a hold that began before these visits
    if sum(taking) > 0.5:
        # Of the stops at which the hold may have begun, the median is the best guess.
        first = next(i for i in range(len(taking)) if sum(taking[: i + 1]) > sum(taking) / 2)
        yield from _hold(visits[first:], posteriors[first:], min(sum(taking), 1.0), touch, now_ns)
        return
    for visit, posterior in zip(visits, posteriors, strict=True):
        if posterior[State.MISS] > 0.5:
            stop = visit.stop
            probability = float(posterior[State.MISS])
            yield Finding("grasp_miss", stop.touch_ns, probability, stop.evidence, stop.number)


def _hold(
    visits: Sequence[Visit],
    posteriors: Sequence[Floats],
    probability: float,
    touch: Touch,
    now_ns: int,
) -> Iterator[Finding]:
    first = visits[0].stop
    loads = touch.loads_in(first.closing_ns or first.touch_ns, visits[-1].until_ns)
    evidence = first.evidence | _payload_evidence(loads)
    grasp = Finding("grasp", _taken_ns(first, loads, touch), probability, evidence, first.number)
    seen_closing = first.closing_ns is not None
    ending = _ending(grasp, visits, posteriors, loads)
    slips = [] if first.adheres else list(_felt_slips(grasp, ending, loads))
    if ending and ending.type == "drop" and not first.adheres:
        slips += _slip_before(ending, grasp, slips)
    yield from _whole_hold(grasp if seen_closing else None, slips, ending, now_ns)


def _taken_ns(stop: Stop, loads: Sequence[LoadChange], touch: Touch) -> int:
    """When a hold began. A cup with no sensor that was switched on early seals as it touches."""
    if stop.adheres and not stop.pushing and loads and not touch.is_touching(stop.touch_ns):
        contacts = between(touch.contacts, stop.touch_ns, loads[0].stamp_ns)
        return contacts[0].stamp_ns if contacts else stop.touch_ns
    return stop.touch_ns


def _whole_hold(
    grasp: Finding | None, slips: list[Finding], ending: Finding | None, now_ns: int
) -> Iterator[Finding]:
    """A hold's events, with the moment at which it was stable. `grasp` is None if unseen."""
    if grasp:
        yield grasp
        end_ns = min(ending.stamp_ns, now_ns) if ending else now_ns
        quiet = pairwise([grasp.stamp_ns, *(slip.stamp_ns for slip in slips), end_ns])
        if stable_ns := next((a + _STABLE_NS for a, b in quiet if b - a >= _STABLE_NS), None):
            yield grasp._replace(type="grasp_stable", stamp_ns=stable_ns)
    yield from slips
    if ending:
        yield ending


def _payload_evidence(loads: Sequence[LoadChange]) -> Evidence:
    """The mass that came along, if any was felt."""
    weights = [load.weight for load in loads if load.news is LoadNews.WEIGHED]
    return {"payload_mass_kg": round(weights[0] / GRAVITY, 3)} if weights else {}


def _ending(
    grasp: Finding,
    visits: Sequence[Visit],
    posteriors: Sequence[Floats],
    loads: Sequence[LoadChange],
) -> Finding | None:
    """The release or the drop that ends a hold, if it has ended."""
    lost = next((load for load in loads if load.news is LoadNews.LOST), None)
    set_down_ns = min((x.stamp_ns for x in loads if x.news is LoadNews.SET_DOWN), default=NEVER)
    for visit, posterior in zip(visits[1:], posteriors[1:], strict=True):
        if posterior[State.LOST] > grasp.probability / 2:
            gone_ns = min(visit.stop.closing_ns or NEVER, lost.stamp_ns if lost else NEVER)
            return grasp._replace(
                type="release" if set_down_ns < gone_ns else "drop",
                stamp_ns=max(gone_ns, grasp.stamp_ns + MILLISECOND),
                probability=float(posterior[State.LOST]),
            )
    last, held = visits[-1], float(posteriors[-1][HOLDING].sum())
    # Fingers that still push on something have not lost it, whatever the wrench says.
    if lost and last.stop.pushing <= 0 and lost.stamp_ns < last.until_ns - _SLIDE_OUT_NS:
        probability = grasp.probability * lost.probability
        return grasp._replace(type="drop", stamp_ns=lost.stamp_ns, probability=probability)
    if last.stop.ending is Ending.LET_GO and last.journey.placed < 0:
        return grasp._replace(
            type="drop", stamp_ns=last.until_ns, probability=held * _LOST_IN_MOTION
        )
    if last.stop.ending in (Ending.OPENED, Ending.LET_GO):
        return grasp._replace(type="release", stamp_ns=last.until_ns, probability=held)
    return None


def _felt_slips(
    grasp: Finding, ending: Finding | None, loads: Sequence[LoadChange]
) -> Iterator[Finding]:
    # Felt any later, the slide is the loss or the release itself.
    margin_ns = _SLIDE_OUT_NS // 4 if ending and ending.type == "drop" else 2 * _SLIDE_OUT_NS
    end_ns = ending.stamp_ns - margin_ns if ending else NEVER
    last_ns = None
    for load in loads:
        probability = grasp.probability * load.probability
        if load.news is LoadNews.SLID and grasp.stamp_ns < load.stamp_ns < end_ns:
            if probability > 0.5 and (last_ns is None or load.stamp_ns - last_ns > _ONE_SLIDE_NS):
                evidence: Evidence = {"weight_lost_N": round(load.weight, 2)} if load.weight else {}
                yield Finding("slip", load.stamp_ns, probability, evidence, grasp.stop)
            last_ns = load.stamp_ns


def _slip_before(drop: Finding, grasp: Finding, felt: Sequence[Finding]) -> list[Finding]:
    """Nothing leaves closed fingers without sliding first, whether or not that was felt."""
    probability = drop.probability * SLIDE_BEFORE_DROP
    if probability <= 0.5 or (felt and drop.stamp_ns - felt[-1].stamp_ns <= _ONE_SLIDE_NS):
        return []
    stamp_ns = max(drop.stamp_ns - _SLIDE_OUT_NS, grasp.stamp_ns)
    return [Finding("slip", stamp_ns, probability, {"inferred_from": "drop"}, grasp.stop)]


def weight_findings(loads: Sequence[LoadChange], now_ns: int) -> Iterator[Finding]:
    """The events of an effector with no signal of its own: a hold is a weight that comes along."""
    starts = [i for i, load in enumerate(loads) if load.news is LoadNews.WEIGHED]
    for first, end in pairwise([*starts, len(loads)]):
        weighed, during = loads[first], loads[first:end]
        evidence = _payload_evidence(during)
        grasp = Finding("grasp", weighed.stamp_ns, weighed.probability, evidence, weighed.stamp_ns)
        endings = (
            grasp._replace(
                type="drop" if load.news is LoadNews.LOST else "release",
                stamp_ns=load.stamp_ns,
                probability=weighed.probability * load.probability,
            )
            for load in during
            if load.news in (LoadNews.LOST, LoadNews.SET_DOWN)
        )
        yield from _whole_hold(grasp, [], next(endings, None), now_ns)
