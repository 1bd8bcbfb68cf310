"""Dates the edges of an excursion from the trace, while recording."""

from __future__ import annotations

import math

from robot_annotate.core.contact_parameters import ContactParameters
from robot_annotate.core.samples import Floats
from robot_annotate.physics.contact.edges import fall_end, rise_age
from robot_annotate.physics.contact.excursion import Excursion
from robot_annotate.physics.wrench.baseline import MODEL_ERROR_N, Baseline
from robot_annotate.physics.wrench.ticks import TICK_NS
from robot_annotate.physics.wrench.trace import BLOCK, BLOCK_NS, COARSE, MEDIUM


def onset_ns(baseline: Baseline, since_ns: int, row: int, scale: int, direction: Floats) -> int:
    """When the push along this unit force, which is plain by this row, began."""
    trace = baseline.trace
    rows = slice(trace.row_at(since_ns + TICK_NS, row), row + 1)
    push = trace.unexplained(rows, baseline.model, scale) @ direction
    if (crept := baseline.creep[:3] @ direction) > 2 * MODEL_ERROR_N:
        push += crept
    return trace.stamp_ns(row) - round(rise_age(push) * TICK_NS)


def return_ns(baseline: Baseline, contact: Excursion, about_ns: int, row: int, least: float) -> int:
    """When a contact that fell under the threshold at `about_ns` was back at the baseline."""
    trace = baseline.trace
    first = trace.row_at(max(about_ns - 2 * BLOCK_NS, contact.start_ns), row)
    force = trace.unexplained(slice(first, row + 1), baseline.model, COARSE)
    force -= force[-4:].mean(axis=0)
    fallen = fall_end(force, max(least, 5 * baseline.sigma(MEDIUM, row)))
    return about_ns if fallen is None else trace.stamp_ns(first + fallen)


def new_level_ns(
    baseline: Baseline, contact: Excursion, level: Floats, row: int, parameters: ContactParameters
) -> int:
    """When a contact's force reached the level (N) that has proved to be the new baseline."""
    trace, push = baseline.trace, math.dist(contact.peak, level)
    reached_ns = contact.fell_ns or contact.level_ns
    first, last = (trace.row_at(reached_ns + blocks * BLOCK_NS, row) for blocks in (-3, 5))
    if trace.has_pose:
        settled = row if contact.from_start else trace.row_at(contact.level_ns + 3 * BLOCK_NS, row)
        last = max(last, settled)
    force = trace.unexplained(slice(first, last + 1), baseline.model, COARSE)
    if trace.has_pose:
        force -= force[-BLOCK:].mean(axis=0)
        height = min(0.15 * push, parameters.baseline_wander / 2)
    else:  # the tool's ringing is not modelled, so only a large force counts
        force -= level
        height = 0.35 * push
    noise = math.sqrt(baseline.noise.variance[MEDIUM, trace.level[last], :3].max())
    fallen = fall_end(force, max(height, parameters.least_force, 4 * noise))
    return reached_ns if fallen is None else trace.stamp_ns(first + fallen)
