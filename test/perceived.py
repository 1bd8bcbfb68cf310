"""Episodes with what a perception stack would have published."""

from functools import cache

import numpy as np
from rosbags.typesys import get_types_from_msg

import constructed_streams as streams
from robot_annotate import open_episode, replay
from robot_annotate.bags.bag import Bag
from support import write_mcap

SCENE = "/scene_camera/image_raw/compressed"
_FIELDS = {
    "Point2D": "float64 x,float64 y",
    "Pose2D": "Point2D position,float64 theta",
    "BoundingBox2D": "Pose2D center,float64 size_x,float64 size_y",
    "BoundingBox3D": "geometry_msgs/Pose center,geometry_msgs/Vector3 size",
    "ObjectHypothesis": "string class_id,float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis",
    **{
        f"Detection{n}D": "std_msgs/Header header,ObjectHypothesisWithPose[] results,"
        f"BoundingBox{n}D bbox,string id"
        for n in "23"
    },
    **{f"Detection{n}DArray": f"std_msgs/Header header,Detection{n}D[] detections" for n in "23"},
}
for _name, _fields in _FIELDS.items():
    streams.STORE.register(
        get_types_from_msg(_fields.replace(",", "\n"), f"vision_msgs/msg/{_name}")
    )


def vision(name, *fields):
    return streams.message(f"vision_msgs/msg/{name}", *fields)


def detections(topic, frame, stamps, shapes, names=None):
    """One detection a message: a box of four numbers, or a cuboid of ten."""
    messages = []
    for place, (stamp, shape) in enumerate(zip(stamps, shapes, strict=True)):
        if len(shape) == 4:
            centre = vision("Point2D", *np.reshape(shape, (2, 2)).mean(axis=0) + 0.5)
            kind, box = (
                "2D",
                vision(
                    "BoundingBox2D",
                    vision("Pose2D", centre, 0.0),
                    shape[2] - shape[0],
                    shape[3] - shape[1],
                ),
            )
        else:
            pose = streams.message(
                "Pose",
                streams.message("Point", *shape[:3]),
                streams.message("Quaternion", *shape[3:7]),
            )
            kind, box = "3D", vision("BoundingBox3D", pose, streams.message("Vector3", *shape[7:]))
        guess = vision(
            "ObjectHypothesisWithPose",
            vision("ObjectHypothesis", names[place] if names else "cube", 0.8),
        )
        header = streams.header(stamp, frame)
        found = vision(f"Detection{kind}", header, [guess], box, "given" * bool(names))
        messages.append(vision(f"Detection{kind}Array", header, [found]))
    return streams.batch(topic, messages[0].__msgtype__, np.add(stamps, 40_000_000), messages)


@cache
def filmed(folder, seed):
    """A simulated episode with cameras, and the renderer's truth."""
    from sim.episode import Options, write_episode

    truth = write_episode(folder / str(seed), seed, Options(cameras=True, scenario="pick_rigid"))
    return folder / str(seed), truth


def true_cuboids(truth, shift=0.0):
    frames = [frame for frame in truth["frames"] if frame["camera"] == "scene_camera"]
    size = truth["arms"]["arm"]["object"]["size"]
    shapes = [[*np.add(f["object_position_m"], shift), *f["object_xyzw"], *size] for f in frames]
    return detections(
        "/objects",
        truth["arms"]["arm"]["driver"]["base_frame"],
        [f["stamp_ns"] for f in frames],
        shapes,
    )


def episode_with(source, folder, *extra, without=()):
    bag = Bag(source)
    batches = bag.batches(*(name for name in bag.topics if name not in without))
    config = source.parent / "config.yaml"
    file = write_mcap(folder / "perceived.mcap", [*batches, *extra])
    return open_episode(replay(file, folder / "episodes", config if config.exists() else None)[0])
