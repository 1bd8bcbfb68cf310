"""Keeps what is known about the robot up to date as its messages arrive."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from robot_annotate.codec.typestore import deserialize
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.messages import Arrivals, Batch, Payload, Topic
from robot_annotate.core.problems import Problem
from robot_annotate.core.samples import Floats
from robot_annotate.core.time import SECOND
from robot_annotate.robot.discovery import Robot, discover
from robot_annotate.robot.inventory import CONFIGURED_URDF, Inventory, is_description
from robot_annotate.robot.kinematics import ForwardKinematics
from robot_annotate.robot.ranges import joint_beyond_its_limits
from robot_annotate.robot.urdf import Urdf
from robot_annotate.robot.urdf_paths import UrdfPath, urdf_paths
from robot_annotate.robot.urdf_reader import UrdfError, parse_urdf
from robot_annotate.signals.joint_ranges import JointRanges
from robot_annotate.signals.store import SignalStore
from robot_annotate.signals.tool_pose import ArmGeometry, PoseFromJoints
from robot_annotate.signals.urdf_check import disagreement

_REVIEW_NS = 5 * SECOND
_EARLY_REVIEW_NS = SECOND // 2
"""Anything new is reviewed after one to two times this long."""


class RobotMonitor:
    """Discovers the robot from a store, and reviews whether its values bear that out.

    Reviews fall at receive times that depend on the messages alone. The caller must end a step at
    each of `review_times`, so that the outcome does not depend on the batching.
    """

    def __init__(self, config: Config, store: SignalStore) -> None:
        self._config, self._store = config, store
        self._urdfs: dict[str, Urdf] = {}
        if config.robot_description is not None:
            self._urdfs[CONFIGURED_URDF] = parse_urdf(config.robot_description)
        self._descriptions: dict[str, Payload] = {}
        self._unreadable: dict[str, Problem] = {}
        self._contradicted: dict[tuple[Urdf, str], Problem] = {}
        """By URDF and the frame that TF has elsewhere."""
        self._ranges = JointRanges(store)
        self._early_reviews: set[int] = set()
        self.inventory = Inventory()
        self.robot = Robot(config, [])
        self.geometry: dict[str, ArmGeometry] = {}

    def novelties(self, batches: Iterable[Batch]) -> list[int]:
        """The receive times of the messages that bring a new URDF."""
        times = []
        for topic, received, payloads in batches:
            if is_description(topic.name, topic.type):
                before = [self._descriptions.get(topic.name), *payloads]
                times += [t for i, t in enumerate(received.tolist()) if payloads[i] != before[i]]
        return times

    def read_descriptions(self, batches: Iterable[Batch]) -> None:
        """Take in the newest URDF on each `robot_description` topic."""
        for topic, _, payloads in batches:
            if is_description(topic.name, topic.type):
                self._read_description(topic, payloads[-1])

    def review_times(self, begin_ns: int, step: Arrivals, novelties: Iterable[int]) -> set[int]:
        """When `review` is due, in a step that follows `begin_ns` and has these novelties."""
        self._early_reviews.update(
            (t // _EARLY_REVIEW_NS + 2) * _EARLY_REVIEW_NS for t in novelties
        )
        due = {time for time in self._early_reviews if time <= step.until_ns}
        self._early_reviews -= due
        if begin_ns // _REVIEW_NS != step.until_ns // _REVIEW_NS:
            # A period with no messages has nothing to review, and a silence may last for years.
            times = np.concatenate([[begin_ns], *(batch.received_ns for batch in step.batches)])
            ends = (np.unique(times // _REVIEW_NS) + 1) * _REVIEW_NS
            due.update(end for end in ends.tolist() if end <= step.until_ns)
        return due

    def review(self, until_ns: int) -> bool:
        """Check the values received up to now. Return whether that changed the robot."""
        self._ranges.widen(until_ns)
        for name, geometry in self.geometry.items():
            if geometry.path:
                self._compare_with_tf(self.robot.config.arms[name], geometry.path, until_ns)
        before = self.inventory.tf, self.robot
        self.refresh()
        return (self.inventory.tf, self.robot) != before

    def refresh(self) -> None:
        """Discover the robot again, from everything that the store has seen."""
        store = self._store
        self.inventory = Inventory(
            types=dict(store.types),
            frame_ids=dict(store.frame_ids),
            camera_kinds=dict(store.camera_kinds),
            joints={topic: joints.keys() for topic, joints in store.joints.items()},
            ranges=self._ranges.so_far(),
            tf=store.transforms.tree,
            urdfs=dict(self._urdfs),
        )
        config, problems = discover(self._config, self.inventory)
        problems += self._unreadable.values()
        self.geometry = {name: self._geometry(arm, problems) for name, arm in config.arms.items()}
        self.robot = Robot(config, list(dict.fromkeys(problems)))

    def _read_description(self, topic: Topic, payload: Payload) -> None:
        if payload == self._descriptions.get(topic.name):
            return
        self._descriptions[topic.name] = bytes(payload)
        self._urdfs.pop(topic.name, None)
        self._unreadable.pop(topic.name, None)
        try:
            self._urdfs[topic.name] = parse_urdf(deserialize(topic, payload).data)
        except (UrdfError, ValueError) as error:
            self._unreadable[topic.name] = Problem(
                f"the URDF on {topic.name} is not used, because {error}",
                "correct it, or set urdf in the config",
            )

    def _compare_with_tf(self, arm: ArmConfig, path: UrdfPath, until_ns: int) -> None:
        if apart := disagreement(self._store, arm.joint_states, path, until_ns):
            self._contradicted[self.inventory.urdfs[path.source], path.end] = Problem(
                f"{path.source} and the joints put {path.end} {apart.metres * 1000:.0f} mm and "
                f"{np.degrees(apart.radians):.1f} degrees from where TF has it, so TF is used",
                "use the URDF that robot_state_publisher has",
            )

    def _geometry(self, arm: ArmConfig, problems: list[Problem]) -> ArmGeometry:
        """Where an arm's tool and sensor are. Adds to `problems` why a URDF was passed over."""
        base, tool, store = arm.base_frame, arm.tool_frame, self._store
        sensor = store.frame_ids.get(arm.wrench or "")
        mounting = self._fixed_transform(tool, sensor) if tool and sensor else None
        if not base or not tool:
            return ArmGeometry(None, mounting)
        for path in urdf_paths(self.inventory, base, tool, arm.joint_states):
            urdf = self.inventory.urdfs[path.source]
            problem = self._contradicted.get((urdf, path.end)) or joint_beyond_its_limits(
                self.inventory, arm.joint_states, path
            )
            if problem:
                problems.append(problem)
            elif path.joints:
                from_joints = PoseFromJoints(store, arm.joint_states, path, base, tool)
                return ArmGeometry(from_joints, mounting, path)
        return ArmGeometry.from_tf(store, arm)._replace(sensor_in_tool=mounting)

    def _fixed_transform(self, target: str, source: str) -> Floats | None:
        """The pose of `source` in `target`, if TF and the URDFs say that it never changes."""
        transforms = self._store.transforms
        if target == source or transforms.chain(target, source):
            return transforms.fixed(target, source)
        for path in urdf_paths(self.inventory, target, source):
            before, after = transforms.fixed(target, path.start), transforms.fixed(path.end, source)
            if before is not None and after is not None:
                return np.asarray(
                    before @ ForwardKinematics(path).poses(np.empty((1, 0)))[0] @ after
                )
        return None
