"""Plug-ins, installed through real entry points."""

import pytest

from robot_annotate import AnnotateError, open_episode, replay
from robot_annotate.core.config import ArmConfig
from robot_annotate.core.time import SECOND
from robot_annotate.physics.arm import ArmPhysics
from robot_annotate.physics.detector import Detector
from robot_annotate.physics.plugins import Plugins
from robot_annotate.signals.arm_signals import ArmSignals
from support import SAMPLE

MODULE = '''
from robot_annotate import Detector, Effector, EffectorReport, Ending, Event, Stop


class Bump(Detector):
    """Says that the tool touches something for as long as it is fast."""

    def __init__(self, speed):
        self.speed, self.fast = speed, False

    def update(self, step):
        for motion in step.motions:
            was_fast, self.fast = self.fast, motion.speed > self.speed
            if self.fast != was_fast:
                kind = "contact_start" if self.fast else "contact_end"
                at = {"stamp_ns": motion.stamp_ns, "decided_ns": motion.stamp_ns}
                at["received_ns"] = motion.received_ns
                yield Event(type=kind, evidence={"by": "bump"}, **at)


class Magnet(Effector):
    """Holds whenever the opening is under a level."""

    def __init__(self, level):
        self.level, self.stop, self.count = level, None, 0

    def update(self, signals, config):
        stops = []
        for stamp, received, row in zip(*(part.tolist() for part in signals.gripper)):
            if row[0] < self.level and self.stop is None:
                self.count += 1
                self.stop = Stop(
                    number=self.count, closing_ns=stamp, touch_ns=stamp, stamp_ns=stamp,
                    received_ns=received, narrow=-1, pushing=1, evidence={"by": "magnet"},
                )
                stops.append(self.stop)
            elif row[0] >= self.level and self.stop:
                stops.append(self.stop.ended(Ending.OPENED, stamp, stamp, received))
                self.stop = None
        return EffectorReport(stops, [])
'''


@pytest.fixture
def annotate(tmp_path, monkeypatch):
    (tmp_path / "acme_plugins.py").write_text(MODULE)
    (info := tmp_path / "acme_plugins-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme_plugins\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[robot_annotate.detectors]\nbump = acme_plugins:Bump\n"
        "[robot_annotate.effectors]\nmagnet = acme_plugins:Magnet\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def first_episode(config):
        (tmp_path / "robot.yaml").write_text(config)
        return open_episode(replay(SAMPLE, tmp_path / "out", tmp_path / "robot.yaml")[0])

    return first_episode


def test_a_detector_takes_parameters_and_feeds_the_primitives(annotate, sample_episodes):
    episode = annotate("plugin_parameters: {bump: {speed: 0.1}}")
    for events in (episode.events, episode.live_events):
        assert any(event.evidence.get("by") == "bump" for event in events)
    assert "slide" in {segment.label for segment in episode.segments}
    assert "slide" not in {segment.label for segment in open_episode(sample_episodes[0]).segments}


def test_an_effector_gives_the_holds(annotate, sample_episodes):
    jaws = open_episode(sample_episodes[0])
    ((name, arm),) = jaws.config.arms.items()
    gripper = f"joint: {arm.gripper.joint}, open: {arm.gripper.open}, closed: {arm.gripper.closed}"
    episode = annotate(
        f"arms: {{{name}: {{gripper: {{{gripper}, plugin: magnet}}}}}}\n"
        "detectors: []\nplugin_parameters: {magnet: {level: 0.9}}"
    )
    grasp, release = (e for e in episode.events if e.type in ("grasp", "release"))
    own_grasp, own_release = (e for e in jaws.events if e.type in ("grasp", "release"))
    assert grasp.evidence["by"] == "magnet"
    assert grasp.stamp_ns < own_grasp.stamp_ns < own_release.stamp_ns < release.stamp_ns


def test_parameters_for_a_plug_in_that_is_not_installed_are_refused(annotate):
    with pytest.raises(AnnotateError, match="Did you mean 'bump'"):
        annotate("plugin_parameters: {bumb: {speed: 1}}")


def test_a_detector_that_fails_is_unobservable_until_it_is_restarted(caplog):
    class Brittle(Detector):
        types = ("spill",)

        def update(self, step):
            if step.signals.until_ns == SECOND:
                raise ValueError("out of range")
            return ()

    physics = ArmPhysics("arm", ArmConfig(), Plugins({"brittle": Brittle}))
    for seconds in (1, 2):
        physics.update(ArmSignals(seconds * SECOND))
        assert "ValueError: out of range" in physics.unobservable()["spill"]
    assert caplog.records[0].exc_info
    physics.restart_failed()
    physics.update(ArmSignals(3 * SECOND))
    assert not physics.faults and "spill" not in physics.unobservable()
