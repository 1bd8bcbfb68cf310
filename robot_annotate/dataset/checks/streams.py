"""Checks of the recording itself, from its indexes and a few of its messages."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robot_annotate.bags.messages import Messages
from robot_annotate.codec.cdr import header_stamps
from robot_annotate.core import topics
from robot_annotate.core.findings import Finding, Level
from robot_annotate.core.time import MILLISECOND, SECOND, to_ns
from robot_annotate.dataset.scene import Scene
from robot_annotate.episode.clocks import clock_steps
from robot_annotate.episode.completeness import CUT_SHORT
from robot_annotate.episode.reader import Episode
from robot_annotate.record.recorded_topics import required
from robot_annotate.signals.clock import MAX_SKEW_NS, unusable
from robot_annotate.signals.freeze import AFTER_STAMP, CAN_FREEZE, Freeze

_GAP_NS, _LONG_GAP_NS = 200 * MILLISECOND, 500 * MILLISECOND
_LOOK_NS = 250 * MILLISECOND
_LATEST_NS, _EARLIEST_NS = 250 * MILLISECOND, -30 * MILLISECOND
_SKEW_NS = 80 * MILLISECOND
_SHORTEST_NS = 300 * MILLISECOND
_MOST_GAPS = 20
_RUN = 300
_HEAD_BYTES = 4096
_MOST_MISSING = 0.05
_STILL = 0.02
_TRIM = "trim that part in `robot-annotate review`, or reject the episode"
_REPORTED = {
    "undecodable": "find the publisher that sends them",
    "sources": "record it again, with one publisher for each joint",
    "fault": "report it, and replay the episode once it is fixed",
    "left_out": "if you need that topic, remove the cause and record again",
    "clock": "synchronise the clocks before recording, and have them slewed rather than set",
    "lost": "run `robot-annotate doctor` on the robot",
    "overflow": "record to a faster disk",
}


def check(scene: Scene) -> Iterator[Finding]:
    """Completeness, gaps, rates, frozen values, skew, losses and the tool poses."""
    episode, latencies = scene.episode, {}
    if (reason := episode.ending.reason) in CUT_SHORT:
        yield Finding("fail", "complete", f"it was cut short ({reason})", "record it again")
    names = required(episode.config)
    if not names:
        yield Finding("fail", "complete", "it has no sensor streams", "record it again")
    stepped = {incident.topic for incident in clock_steps(episode)}
    wall_clock_was_set = any(incident.kind == "clock" for incident in episode.incidents)
    for name in names:
        if not episode.bag.counts[name] or not len(scene.messages(name)):
            yield Finding("fail", "complete", f"{name} has no messages", "record it again")
            continue
        messages = scene.messages(name)
        yield from _arrivals(episode, messages)
        if messages.topic.type in CAN_FREEZE:
            rows = np.unique(messages.received_ns // _LOOK_NS, return_index=True)[1]
            heads = messages.many(rows.tolist(), 12)
            received = messages.received_ns[rows]
            stamps = header_stamps(heads) + to_ns(episode.config.sync.offsets.get(name, 0.0))
            if unusable(stamps, received).mean() > 0.5:
                advice = "stamp its messages with the ROS clock; their times had to be estimated"
                yield Finding("warn", "stamps", f"{name} has unusable stamps", advice)
            elif name not in stepped:
                latencies[name] = int(np.median(received - stamps))
            elif not wall_clock_was_set:
                message = f"the clock of {name} was set, so its stamps were moved by an offset"
                yield Finding("warn", "stamps", message, _REPORTED["clock"])
            yield from _freezes(episode, messages, rows.tolist())
    # Once a clock has been set, the stored stamps no longer show how late the messages were.
    if not wall_clock_was_set:
        # An encoder holds pictures back, so video may arrive later than images with right stamps.
        stills = [n for n in scene.cameras if n in latencies and not scene.pictures(n).is_video]
        yield from _skews(latencies, stills)
    yield from _losses(episode, names)
    yield from _lengths(episode)
    yield from _tool_poses(episode)


def _arrivals(episode: Episode, messages: Messages) -> Iterator[Finding]:
    name, times = messages.topic.name, messages.received_ns
    usual = float(np.median(np.diff(times))) if len(times) > 2 else float(_LONG_GAP_NS)
    # Messages that arrive in bunches have a median spacing near 0, so average over eight.
    usual = float(np.median(times[8:] - times[:-8]) / 8) if len(times) > 40 else usual
    edges = np.concatenate(([min(episode.start_ns, times[0])], times, [episode.end_ns]))
    gaps = np.diff(edges)
    long = gaps > max(_GAP_NS, 2.5 * usual)
    long[0] &= gaps[0] > _LONG_GAP_NS + usual  # drivers and bags do not all begin at once
    longest = sorted(np.flatnonzero(long).tolist(), key=lambda row: -gaps[row])[:_MOST_GAPS]
    for row in sorted(longest):
        level: Level = "fail" if gaps[row] > max(_LONG_GAP_NS, 4 * usual) else "warn"
        message = f"{name} is silent for {gaps[row] / SECOND:.2f} s"
        advice = _TRIM
        if _was_held_up(messages, row, max(_GAP_NS, 2.5 * usual)):
            level, advice = "warn", "run `robot-annotate doctor` on the robot"
            message = (
                f"{name} is held up for {gaps[row] / SECOND:.2f} s, but its stamps have no gap"
            )
        yield Finding(level, "gaps", message, advice, int(edges[row]), int(edges[row + 1]))
    if (missing := _missing_share(messages)) > _MOST_MISSING:
        message = f"{name} is irregular: about {missing:.0%} of its messages are missing"
        yield Finding("warn", "rates", message, "run `robot-annotate doctor` on the robot")


def _was_held_up(messages: Messages, row: int, longest_ns: float) -> bool:
    """Whether the messages from `row` on fill the silence before it, as resent ones do."""
    if not 0 < row < len(messages) or messages.topic.type not in CAN_FREEZE:
        return False
    times = messages.received_ns
    silence_ns = times.item(row) - times.item(row - 1)
    if silence_ns > MAX_SKEW_NS:  # stamps this late are taken for another clock's
        return False
    end = int(times.searchsorted(times[row] + longest_ns))
    stamps = np.sort(header_stamps(messages.many(slice(row - 1, end), 12)))
    return bool(stamps[-1] - stamps[0] >= silence_ns and np.diff(stamps).max() <= longest_ns)


def _missing_share(messages: Messages) -> float:
    """The share of messages that a steady stream has skipped, from a sample of its stamps.

    It is 0 for a stream with no steady period, where that cannot be told.
    """
    firsts = range(0, len(messages), max(len(messages) // 4, _RUN))
    runs = (header_stamps(messages.many(slice(at, at + _RUN), 12)) for at in firsts)
    # Video with B-frames is not sent in the order of its stamps.
    steps = np.concatenate([np.diff(np.sort(stamps)) for stamps in runs])
    if len(steps) < 20 or (period := np.percentile(steps, 30)) <= 0:
        return 0.0
    beats = steps[steps < 8 * period] / period
    on_beat = (np.abs(beats - beats.round()) < 0.2) & (beats > 0.5)
    return float(1 - len(beats) / beats.round().sum()) if on_beat.mean() > 0.9 else 0.0


def _freezes(episode: Episode, messages: Messages, rows: list[int]) -> Iterator[Finding]:
    large = messages.topic.type not in (topics.WRENCH, topics.JOINT_STATE)
    rows, freeze, spans = rows[:: 2 if large else 1], Freeze(messages.topic.type), dict[int, int]()
    if large:
        # Images that differ nearly always show it at their start, and so need not be read.
        heads = [head[AFTER_STAMP:] for head in messages.many(rows, _HEAD_BYTES)]
        repeats = {at for at in range(1, len(rows)) if heads[at] == heads[at - 1]}
        rows = [row for at, row in enumerate(rows) if not repeats.isdisjoint((at - 1, at, at + 1))]
    for row in rows:
        spans.update(freeze.spans(messages.batch(row)))
    frames = episode.frames if spans else None
    for start_ns, end_ns in spans.items():
        assert frames
        during = (frames.time_ns >= start_ns) & (frames.time_ns <= end_ns)
        joints = [np.nan_to_num(arm.position[during]) for arm in frames.arms.values()]
        moved = any(np.ptp(part, axis=0).max() > _STILL for part in joints if part.size)
        # A simulator has no noise, so its images and wrench may repeat while the arm is still.
        if (
            moved
            or episode.context.get("domain") != "sim"
            or messages.topic.type == topics.JOINT_STATE
        ):
            level: Level = "warn" if large and not moved else "fail"
            message = f"{messages.topic.name} repeats the same values"
            yield Finding(level, "frozen", message, _TRIM, start_ns, end_ns)


def _skews(latencies: dict[str, int], cameras: list[str]) -> Iterator[Finding]:
    advice = "measure the offset with `robot-annotate doctor`, set sync.offsets and replay"
    soonest = min((latencies[name] for name in cameras if name in latencies), default=0)
    for name, latency_ns in latencies.items():
        lags = name in cameras and latency_ns - soonest > _SKEW_NS
        if lags or not _EARLIEST_NS < latency_ns < _LATEST_NS:
            message = f"{name} arrives {latency_ns / MILLISECOND:.0f} ms after its stamps"
            yield Finding("warn", "skew", f"{message}, unlike the other streams", advice)


def _losses(episode: Episode, names: tuple[str, ...]) -> Iterator[Finding]:
    for incident in episode.incidents:
        if incident.kind in _REPORTED and (incident.topic in names or incident.kind != "lost"):
            detail = f"{incident.count} {incident.detail}" if incident.count else incident.detail
            message = f"{incident.topic}: {detail}"
            advice = _REPORTED[incident.kind]
            yield Finding("warn", "losses", message, advice, incident.start_ns, incident.end_ns)
    if unknown := [s.topic for s in episode.streams if s.lost < 0 and s.topic in names]:
        message = f"losses were not counted on {', '.join(unknown)}"
        yield Finding("not assessed", "losses", message, "gaps and rates stand in for the count")


def _lengths(episode: Episode) -> Iterator[Finding]:
    for clip in episode.clips:
        if (length_ns := clip.end_ns - clip.start_ns) < _SHORTEST_NS:
            message = f"the demonstration lasts only {length_ns / SECOND:.2f} s"
            yield Finding("fail", "complete", message, "reject it", clip.start_ns, clip.end_ns)


def _tool_poses(episode: Episode) -> Iterator[Finding]:
    bag, frames = episode.bag, episode.frames
    has_tf = any(topic.type == topics.TF and bag.counts[name] for name, topic in bag.topics.items())
    for name, arm in frames.arms.items():
        config = episode.config.arms.get(name)
        if config is None or not config.tool_frame:
            level: Level = "warn" if has_tf else "not assessed"
            yield Finding(level, "tf", f"{name} has no tool pose", "record /tf and /tf_static")
        elif len(lost := np.flatnonzero(~arm.pose_valid)) > 3 + 0.05 * len(arm.pose_valid):
            message = f"{name} has no tool pose in {len(lost)} frames"
            first_ns, last_ns = frames.time_ns[lost[[0, -1]]].tolist()
            yield Finding(
                "fail", "tf", message, "check robot_state_publisher", first_ns, last_ns + 1
            )
