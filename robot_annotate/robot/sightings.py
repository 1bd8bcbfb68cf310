"""Spots arms among the joints that have been seen: by a profile's names, or by a URDF's shape."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from robot_annotate.core.config import ArmConfig
from robot_annotate.robot.inventory import CONFIGURED_URDF, Inventory
from robot_annotate.robot.limbs import Limb, limbs
from robot_annotate.robot.names import Owner, is_measured, prefixes_of, words
from robot_annotate.robot.profiles import profiles, template
from robot_annotate.robot.urdf import Urdf

_FEWEST_NUMBERED, _MOST_NUMBERED = 5, 7
"""Makers sell one arm with five to seven joints, and number them alike."""
_FEWEST_REPORTED = 3


class Sighting(NamedTuple):
    """One arm, and what it was recognised by."""

    namespace: str
    prefix: str
    """What its joints' names have in common."""
    joints: tuple[str, ...]
    profile: str | None = None
    urdf: Urdf | None = None
    limb: Limb | None = None

    @property
    def words(self) -> frozenset[str]:
        """The words that mark this arm's names."""
        return words(self.namespace, self.prefix)


def sightings(inventory: Inventory, only: str | None = None) -> list[Sighting]:
    """The arms of any profile, or of `only` that one, and then those that only a URDF shows."""
    found = _by_profiles(inventory, only)
    for described in _by_urdfs(inventory):
        same = (
            index
            for index, known in enumerate(found)
            if known.namespace == described.namespace and set(known.joints) & set(described.joints)
        )
        index = next(same, None)
        if index is None:
            found.append(described)
        elif found[index].limb is None:
            found[index] = found[index]._replace(urdf=described.urdf, limb=described.limb)
    if only and not found:
        return [Sighting("", "", (), only)]
    return found


def _by_profiles(inventory: Inventory, only: str | None) -> list[Sighting]:
    best: dict[tuple[str, str], tuple[int, Sighting]] = {}
    for profile in [only] if only else profiles():
        for sighting in _by_joint_names(profile, inventory):
            support = _support(profile, sighting, inventory)
            place = sighting.namespace, sighting.joints[0]
            if (support or only) and (place not in best or support > best[place][0]):
                best[place] = support, sighting
    return [best[place][1] for place in sorted(best)]


def _is_numbered(arm: ArmConfig) -> bool:
    return re.fullmatch(r"joint_?1", arm.joints[0]) is not None


def _by_joint_names(profile: str, inventory: Inventory) -> Iterator[Sighting]:
    arm = template(profile)
    stems, fewest = arm.joints, len(arm.joints)
    if _is_numbered(arm):
        stems = tuple(f"{stems[0][:-1]}{number + 1}" for number in range(_MOST_NUMBERED))
        fewest = _FEWEST_NUMBERED
    by_prefix: dict[str, dict[str, tuple[str, ...]]] = {}
    for topic, names in inventory.measured_joints.items():
        present = set(names)
        for prefix in filter(is_measured, prefixes_of(stems[0], names).values()):
            joints = tuple(prefix + stem for stem in stems if prefix + stem in present)
            if len(joints) >= fewest:
                by_prefix.setdefault(prefix, {})[topic] = joints
    for prefix, by_topic in by_prefix.items():
        for namespace, joints in _by_namespace(by_topic).items():
            yield Sighting(namespace, prefix, joints, profile)


def _by_namespace(by_topic: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """The same joints in two namespaces are two arms, unless one is above the other.

    Then the upper one is a republished copy.
    """
    usual = [topic for topic in by_topic if topic.endswith("/joint_states")] or list(by_topic)
    topics = {topic.rpartition("/")[0]: topic for topic in usual}
    return {
        namespace: by_topic[topic]
        for namespace, topic in topics.items()
        if not any(other.startswith(f"{namespace}/") for other in topics)
    }


def _support(profile: str, sighting: Sighting, inventory: Inventory) -> int:
    """How many of a profile's own names were seen. `joint1` to `joint6` could be any robot's."""
    arm, owner = template(profile), Owner.among(sighting.words)
    usual = next(iter(profiles()[profile].arms.values())).joints
    reported = inventory.joints_on(filter(owner.accepts, inventory.measured_joints))
    signs = (
        not _is_numbered(arm),
        sighting.prefix and sighting.joints[0].endswith(usual[0]) and usual != arm.joints,
        arm.gripper and owner.find(arm.gripper.joint, reported),
        prefixes_of(arm.tool_frame or "", inventory.tf.frames),
        arm.wrench and prefixes_of(arm.wrench.rpartition("/")[2], inventory.types),
    )
    return sum(map(bool, signs))


def _by_urdfs(inventory: Inventory) -> Iterator[Sighting]:
    """The arms of each URDF whose joints are reported. A namespace's own URDF comes first."""
    for source in sorted(inventory.urdfs, key=lambda s: (s != CONFIGURED_URDF, -s.count("/"), s)):
        if not is_measured(source):
            continue
        urdf, home = inventory.urdfs[source], source.rpartition("/")[0] + "/"
        for limb in limbs(urdf):
            own = [joint.name for joint in limb.own]
            by_topic = _carriers(own, inventory)
            at_home = {topic: by_topic[topic] for topic in by_topic if topic.startswith(home)}
            shared = frozenset.intersection(*map(words, own[-_FEWEST_REPORTED:]))
            for namespace, joints in _by_namespace(at_home or by_topic).items():
                if is_measured(prefix := " ".join(sorted(shared))):
                    yield Sighting(namespace, prefix, joints, None, urdf, limb)


def _carriers(joints: list[str], inventory: Inventory) -> dict[str, tuple[str, ...]]:
    """The topics that have most of an arm's joints, each with all of them that are reported."""
    reported = set(inventory.joints_on(inventory.measured_joints))
    present = tuple(joint for joint in joints if joint in reported)
    if len(present) < min(_FEWEST_REPORTED, len(joints)):
        return {}
    counts = {t: len(set(present).intersection(n)) for t, n in inventory.measured_joints.items()}
    most = max(counts.values())
    carriers = [topic for topic, count in counts.items() if count == most]
    # Topics that each have only some of the joints are parts of one arm.
    return dict.fromkeys(carriers if 2 * most > len(present) else carriers[:1], present)
