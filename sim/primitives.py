"""Gap-free motion primitives: what the operator intended, unless the arm did something else."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from sim.truth import CONTACT_GAP, Truth, norm, runs

STILL_M_S, STILL_RAD_S = 0.012, 0.06
SHORTEST_IDLE, SHORTEST_SEGMENT = 800, 200  # rows


def primitives(truth: Truth) -> list[tuple[str, int, int]]:
    """Each segment's label, first row and end row."""
    trace = truth.trace
    labels = np.full(len(trace), "idle", dtype="U9")
    speed = norm(uniform_filter1d(trace["tcp_velocity"], 150, axis=0))
    spin = norm(uniform_filter1d(trace["tcp_spin"], 150, axis=0))
    moving = (speed > STILL_M_S) | (spin > STILL_RAD_S)
    for row, intent in truth.intents:
        row = max(row, 0)
        if intent not in ("grasp", "release", "idle"):
            row += int(moving[row : row + 400].argmax())  # a stroke takes a while to get going
        labels[row:] = intent

    for _, end in truth.holds:
        if not truth.opened_at(end):  # After a drop, the rest of the stroke is empty-handed.
            rest = runs(labels[end:] == labels[end - 1])
            labels[end : end + rest[0][1] if rest else end] = "retract"

    fingers_busy = np.abs(np.gradient(truth.width)) > 5e-6
    for start, end in runs((labels == "grasp") & fingers_busy, bridge=2000):
        fingers_busy[start:end] = True  # a pause half-way is part of the grasp
    busy = moving | (labels == "align") | (fingers_busy & np.isin(labels, ("grasp", "release")))
    for start, end in runs(~busy):
        if end - start >= SHORTEST_IDLE or start == 0 or end == len(labels):
            labels[start:end] = "idle"

    for start, end in truth.contacts:
        sliding = truth.sliding(start, end)
        placing = any(abs(hold_end - end) < CONTACT_GAP for _, hold_end in truth.holds)
        if placing and not sliding.any():
            span = labels[start:end]
            span[span != "release"] = "lower"
        else:
            in_contact = np.where(sliding, "slide", "push")
            labels[start:end] = np.where(labels[start:end] == "release", "release", in_contact)

    edges = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)]
    segments: list[tuple[str, int, int]] = []
    for start, end in pairwise(edges):
        label = str(labels[start])
        if segments and (end - start < SHORTEST_SEGMENT or label == segments[-1][0]):
            label, start, _ = segments.pop()
        segments.append((label, start, end))
    return segments
