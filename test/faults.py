"""Clean episodes, and each kind of fault planted in them, with the check that should find it."""

import numpy as np

from robot_annotate import Event, Segment, Tag, open_episode, replay
from robot_annotate.bags.bag import Bag
from robot_annotate.codec.cdr import Layout
from robot_annotate.core.episode import Change
from robot_annotate.core.messages import merged
from robot_annotate.core.time import SECOND
from robot_annotate.episode.journal import added, target_of
from support import SAMPLE, write_mcap

CAMERAS = ("/scene_camera/image_raw/compressed", "/wrist_camera/image_raw/compressed")
SIGNALS = ("/wrench", "/joint_states")


def keep(batch, rows):
    return batch._replace(
        received_ns=batch.received_ns[rows],
        payloads=[batch.payloads[r] for r in np.flatnonzero(rows)],
    )


def window(batch, rng, seconds):
    """A stretch of the first take in which the arm moves."""
    begin = batch.received_ns[0] + int(rng.uniform(2, 6) * SECOND)
    return (batch.received_ns >= begin) & (batch.received_ns < begin + seconds * SECOND)


def gap(batches, rng):
    name = rng.choice([*CAMERAS, *SIGNALS])
    batches[name] = keep(batches[name], ~window(batches[name], rng, rng.uniform(0.35, 2)))


def dead(batches, rng):
    name = rng.choice([*CAMERAS, *SIGNALS])
    batches[name] = keep(batches[name], ~window(batches[name], rng, 99))


def thinned(batches, rng):
    name = rng.choice([*CAMERAS, *SIGNALS])
    batches[name] = keep(
        batches[name], rng.random(len(batches[name].payloads)) > rng.uniform(0.2, 0.4)
    )


def frozen(batches, rng):
    batch = batches[rng.choice([*CAMERAS, *SIGNALS])]
    rows = np.flatnonzero(window(batch, rng, rng.uniform(2, 3)))
    for row in rows:
        batch.payloads[row] = bytes(batch.payloads[row][:12]) + bytes(batch.payloads[rows[0]][12:])


def skewed(batches, rng):
    name = rng.choice(CAMERAS)
    batches[name] = batches[name]._replace(
        received_ns=batches[name].received_ns + int(rng.uniform(0.11, 0.4) * SECOND)
    )


def uncalibrated(batches, rng):
    name = rng.choice(["/scene_camera/camera_info", "/wrist_camera/camera_info"])
    if rng.random() < 0.5:
        del batches[name]
        return
    payload = bytearray(batches[name].payloads[0])
    at = Layout(batches[name].topic.type, payload).fields["k"].offset
    payload[at : at + 72] = bytes(72)
    batches[name].payloads[:] = [bytes(payload)] * len(batches[name].payloads)


def no_tf(batches, rng):
    del batches[rng.choice(["/tf", "/tf_static"])]


def pick(episode, rng, tier="action"):
    long = [s for s in episode.segments if s.tier == tier and s.end_ns - s.start_ns > 0.7 * SECOND]
    return long[rng.integers(len(long) - 1)]


def update(segment, **value):
    return [Change("update", "segment", target_of(segment), value)]


def tag(episode, verb):
    return [Change("delete", "tag", target_of(next(t for t in episode.tags if t.verb == verb)))]


def event(episode, kind, stamp_ns):
    return added(Event(type=kind, arm="arm", stamp_ns=stamp_ns, decided_ns=stamp_ns, id=kind))


def idle_over_contact(episode, _):
    place = next(s for s in episode.segments if (s.tier, s.label) == ("action", "transport"))
    return [*update(place, label="idle"), event(episode, "contact_start", place.start_ns + 9)]


def across_subtasks(episode, _):
    middle = next(s.start_ns for s in episode.segments if (s.tier, s.label) == ("subtask", "place"))
    span = {"start_ns": middle - 2 * SECOND, "end_ns": middle + 2 * SECOND}
    return [added(Segment(tier="action", label="lift", arm="arm", id="across", **span))]


IN_STREAMS = {
    gap: {"gaps"},
    dead: {"gaps"},
    thinned: {"rates"},
    frozen: {"frozen"},
    skewed: {"skew"},
    uncalibrated: {"calibration"},
    no_tf: {"tf"},
}
IN_LABELS = {
    "label gaps": lambda e, rng: update(s := pick(e, rng), end_ns=s.end_ns - SECOND // 2),
    "overlaps": lambda e, rng: update(s := pick(e, rng), end_ns=s.end_ns + SECOND // 5),
    "nesting": across_subtasks,
    "ontology": lambda e, rng: update(pick(e, rng), label="wiggle", known=False),
    "plan": lambda e, rng: update(pick(e, rng, "subtask"), label="place"),
    "instruction": lambda e, _: tag(e, "start"),
    "outcome": lambda e, _: tag(e, "stop"),
    "success": lambda e, rng: [
        Change(
            "update",
            "event",
            target_of(next(x for x in e.events if x.type == "release")),
            {"type": "drop"},
        )
    ],
    "no grasp": lambda e, _: [Change("delete", "event", target_of(e.events[0]))],
    "not idle": idle_over_contact,
}


def with_stream_fault(fault, rng, folder):
    bag = Bag(SAMPLE)
    batches = {batch.topic.name: batch for batch in bag.batches(*bag.topics)}
    fault(batches, rng)
    folder.mkdir(parents=True)
    return replay(write_mcap(folder / "bag.mcap", merged(batches.values())), folder)[0]


def plant_label_fault(name, rng, path):
    episode = open_episode(path)
    episode.edit("planter", IN_LABELS[name](episode, rng))


def say(path, verb, **fields):
    episode = open_episode(path)
    episode.edit(
        "a", [added(Tag(verb=verb, stamp_ns=episode.start_ns, id=f"{verb}{fields}", **fields))]
    )
