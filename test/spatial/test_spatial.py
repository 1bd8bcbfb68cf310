import json
import shutil
from ctypes.util import find_library

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import constructed_streams as streams
from bench.spatial import errors
from perceived import SCENE, detections, episode_with, filmed, true_cuboids
from robot_annotate import Label, Scene, check_episode, find_episodes, open_episode
from robot_annotate.core.episode import Change
from robot_annotate.dataset.coco_import import _unpacked
from robot_annotate.dataset.prelabel import Proposal, prelabel
from robot_annotate.episode.journal import added, target_of
from robot_annotate.spatial.shapes import decode_mask, encode_mask
from support import SAMPLE, cli, json_lines

CUBE = [0.52, -0.17, 0.025, 0, 0, 0.125, 0.992, 0.05, 0.05, 0.05]


@pytest.fixture(scope="module")
def images(sample_episodes):
    messages = open_episode(sample_episodes[0]).messages(SCENE)
    return messages.frame_id, messages.stamp_ns[:30].tolist()


def warnings(episode):
    return {f.check for f in check_episode(episode.path) if f.level == "warn"}


@pytest.mark.skipif(not find_library("OSMesa"), reason="needs libosmesa6, to render")
def test_projections_match_the_renderer(tmp_path):
    folder, truth = filmed(tmp_path, 0)
    pixels, overlaps = errors(
        Scene(episode_with(folder / "bag", tmp_path, true_cuboids(truth))), truth
    )
    assert len(pixels) > 100 and np.percentile(pixels, 95) < 1 and np.median(overlaps) > 0.9


def test_the_robot_labels_its_grasp_contact_path_and_held_object(sample_episodes):
    episode = open_episode(sample_episodes[0])
    scene, times = Scene(episode), episode.frames.time_ns
    grasp, *held = scene.poses(times)
    assert (
        grasp.values[:3] == pytest.approx(CUBE[:3], abs=0.01)
        and grasp.attributes["approach"][2] < -0.9
    )
    assert grasp.attributes["width_m"] == pytest.approx(0.05, abs=0.002)
    assert (
        held[-1].values[:2] == pytest.approx([0.52, 0.17], abs=0.01)
        and held[0].track == grasp.track
    )
    frames = [{label.category for label in labels} for labels in scene.in_image(SCENE)]
    assert frames[5] == {"gripper", "tool_path"} and frames[87] >= {"held_object", "contact"}


def test_a_point_out_of_view_is_marked_so(tmp_path):
    (tmp_path / "c.yaml").write_text("arms: {arm: {keypoints: {elbow: [0, 0, -5]}}}")
    cli("replay", SAMPLE, "-c", tmp_path / "c.yaml", "-o", tmp_path)
    ((gripper, *_),) = Scene(open_episode(find_episodes(tmp_path)[0])).in_image(SCENE, [5])
    assert gripper.values[2::3] == [2, 0]


@pytest.mark.parametrize("missing", ["/scene_camera/camera_info", "/tf_static"])
def test_no_calibration_or_tf_path_gives_no_labels_and_one_message(tmp_path, missing):
    episode = episode_with(SAMPLE, tmp_path, without=[missing])
    assert not any(Scene(episode).in_image(SCENE))
    said = cli(
        "export", tmp_path / "episodes", "--format", "coco", "-o", tmp_path / "out", "--fps", 1
    ).stderr
    assert said.count(f"{SCENE} gets no projected labels") == 1


def test_perception_becomes_tracked_labels_in_every_sensor(tmp_path, images):
    frame, stamps = images
    mask = np.zeros((480, 640), np.uint8)
    mask[10:20, 30:50] = 7
    picture = streams.message(
        "sensor_msgs/msg/Image",
        streams.header(stamps[3], frame),
        480,
        640,
        "mono8",
        0,
        640,
        mask.ravel(),
    )
    episode = episode_with(
        SAMPLE,
        tmp_path,
        detections("/boxes", frame, stamps, [[10 + n, 10, 50 + n, 40] for n in range(30)]),
        detections("/objects", "base_link", stamps, [CUBE] * 30),
        streams.batch("/instance_mask", picture.__msgtype__, [stamps[3]], [picture]),
    )
    scene = Scene(episode)
    labels = {(x.shape, "cuboid" in x.attributes): x for x in scene.in_image(SCENE, [3])[0]}
    assert labels["box", False].values == [13, 10, 53, 40]
    assert np.array_equal(decode_mask(labels["mask", False].values), mask > 0)
    assert len({label.track for label in scene.stored}) == 2
    (solids,) = scene.solids(np.array(stamps[10:11]))
    for sensor, row in (("/lidar/points", 4), ("/depth_camera/image_raw", 2)):
        (points,) = scene.points_in(solids, sensor, row)
        assert len(points.values) > 2 and points.track == labels["box", True].track
    assert "calibration" in warnings(episode) and not warnings(episode) & {"tracks", "empty box"}


def test_check_flags_an_empty_cuboid_a_jump_and_a_change_of_class(tmp_path, images):
    frame, stamps = images
    floating = [0.7, 0.0, 0.15, 0, 0, 0, 1, 0.12, 0.12, 0.12]
    boxes = [[10 + 300 * (n > 9), 10, 30 + 300 * (n > 9), 30] for n in range(30)]
    episode = episode_with(
        SAMPLE,
        tmp_path,
        detections("/objects", "base_link", stamps, [floating] * 30, ["cup"] * 15 + ["bowl"] * 15),
        detections("/boxes", frame, stamps, boxes, ["ball"] * 30),
    )
    said = " ".join(finding.message for finding in check_episode(episode.path))
    assert "no points" in said and "jumps" in said and "from 'cup' to 'bowl'" in said


def drawn(shape, values, stamp_ns, category="object", **fields):
    fields = {"topic": SCENE, "track": shape, "id": f"{shape}{stamp_ns}"} | fields
    return added(
        Label(
            shape=shape,
            category=category,
            stamp_ns=stamp_ns,
            values=values,
            source="reviewer",
            **fields,
        )
    )


def test_keyframes_are_interpolated(episodes, images):
    episode, stamps = open_episode(find_episodes(episodes)[0]), images[1]
    episode.edit("a", [drawn("box", [n, 0, n + 9, 9], stamps[n], keyframe=True) for n in (2, 12)])
    boxes = [
        [x.values[0] for x in labels if x.shape == "box"]
        for labels in Scene(episode).in_image(SCENE, [1, 2, 7, 12, 13])
    ]
    assert boxes == [[], [2], [pytest.approx(7, abs=0.1)], [12], []]


@given(arrays(bool, st.tuples(st.integers(1, 40), st.integers(1, 40))))
def test_masks_are_cocos(mask):
    values = encode_mask(mask)
    assert np.array_equal(decode_mask(values), mask)
    assert (
        _unpacked(coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode())
        == values[2:]
    )


def test_coco_goes_out_and_comes_back(episodes, images, tmp_path):
    episode, stamp_ns = open_episode(find_episodes(episodes)[0]), images[1][1]
    mask = np.zeros((480, 640), bool)
    mask[5:9, 2:7] = True
    hand = [value for n in range(21) for value in (n, n, 2)]
    shapes = {"mask": encode_mask(mask), "polygon": [0, 0, 9, 0, 9, 9], "box": [1, 2, 3, 4]}
    episode.edit(
        "a",
        [
            *(drawn(*pair, stamp_ns) for pair in shapes.items()),
            drawn("keypoints", hand, stamp_ns, "hand"),
        ],
    )
    cli("export", episode.path, "--format", "coco", "-o", tmp_path / "out")
    coco = COCO(tmp_path / "out/annotations.json")
    image = next(i for i in coco.imgs.values() if (i["topic"], i["stamp_ns"]) == (SCENE, stamp_ns))
    notes = {note["attributes"]["track_id"]: note for note in coco.imgToAnns[image["id"]]}
    assert (tmp_path / "out" / image["file_name"]).exists() and notes["box"]["bbox"] == [
        1.5,
        2.5,
        2,
        2,
    ]
    assert (
        np.array_equal(coco.annToMask(notes["mask"]), mask)
        and notes["arm/gripper"]["num_keypoints"] == 1
    )
    assert len(coco.cats[notes["keypoints"]["category_id"]]["skeleton"]) == 20

    edited = coco.dataset
    edited["annotations"].append(
        {"image_id": image["id"], "category_id": 1, "bbox": [5.5, 5.5, 10, 10]}
    )
    for each in edited["images"]:  # as Label Studio renames them
        each["file_name"] = "upload/3/8f2a-" + each["file_name"].removeprefix("images/")
    (tmp_path / "edited.json").write_text(json.dumps(edited), "utf-8-sig")
    for count in (1, 0):
        assert f"added {count} labels" in cli("import", tmp_path / "edited.json", episodes).stdout
    assert [5, 5, 15, 15] in [
        x.values for x in Scene(open_episode(episode.path)).in_image(SCENE, [1])[0]
    ]


def test_openlabel_has_cuboids_tracks_and_calibration(tmp_path, images):
    episode = episode_with(
        SAMPLE, tmp_path, detections("/objects", "base_link", images[1], [CUBE] * 30)
    )
    cli("export", episode.path, "--format", "openlabel", "-o", tmp_path / "out")
    document = json.loads((tmp_path / "out/episode_000000.json").read_text())
    body = document["openlabel"]
    (uid,) = (uid for uid, thing in body["objects"].items() if thing["type"] == "cube")
    assert body["frames"]["5"]["objects"][uid]["object_data"]["cuboid"][0]["val"] == CUBE
    assert body["streams"][SCENE]["stream_properties"]["intrinsics_pinhole"]["width_px"] == 640
    schema = pytest.importorskip("vcd.schema", reason="vcd carries ASAM's schema").openlabel_schema
    pytest.importorskip("jsonschema").validate(document, schema)


def test_a_models_labels_are_marked_and_its_doubts_lead_the_queue(episodes):
    def brightest(picture):
        row, column = np.unravel_index(picture.sum(axis=2).argmax(), picture.shape[:2])
        return [Proposal("box", "glint", [column - 4, row - 4, column + 4, row + 4], 0.31)]

    episode = open_episode(find_episodes(episodes)[0])
    count = prelabel(episode, brightest, "glints", 0.3)
    assert count == len(episode.labels) > 8 and {label.source for label in episode.labels} == {
        "model"
    }
    assert prelabel(episode, brightest, "glints", 0.3) == 0
    assert json_lines("find", episodes, "--rank", "uncertain")[0]["confidence"] == 0.31


def test_deleting_a_derived_label_leaves_the_next_images_alone(sample_episodes, tmp_path):
    episode = open_episode(shutil.copytree(sample_episodes[0], tmp_path / "copy"))
    (gripper, *_), following = Scene(episode).in_image(SCENE, [5, 6])
    episode.edit("ada", [Change("delete", "label", target_of(gripper))])
    assert gripper not in Scene(episode).in_image(SCENE, [5])[0]
    assert Scene(episode).in_image(SCENE, [6]) == [following]
