import pytest

import constructed_streams as streams
from robot_annotate.bags.bag import Bag
from robot_annotate.core.config import ArmConfig, Config
from robot_annotate.core.messages import Topic
from robot_annotate.record.playable import playable
from support import write_mcap

TIMES = streams.instants(50, end=1)
JOINTS, WRENCH = streams.joint_states(TIMES), streams.wrenches(TIMES)


def renamed(batch, name):
    return batch._replace(topic=Topic(name, batch.topic.type))


@pytest.mark.parametrize(
    "order",
    [
        renamed(JOINTS, "/joint_setpoints"),
        renamed(JOINTS, "/leader/joint_states"),
        renamed(WRENCH, "/admittance_controller/wrench_reference"),
    ],
    ids=lambda batch: batch.topic.name,
)
def test_only_the_sensors_of_the_resolved_config_are_played(tmp_path, order):
    bag = Bag(write_mcap(tmp_path / "bag.mcap", [JOINTS, WRENCH, streams.tool_mount(), order]))
    assert playable(bag, Config()) == {"/joint_states", "/wrench", "/tf_static"}


def test_the_config_says_which_of_two_topics_is_the_sensor(tmp_path):
    bag = Bag(write_mcap(tmp_path / "bag.mcap", [WRENCH, renamed(WRENCH, "/ft")]))
    assert playable(bag, Config(arms={"arm": ArmConfig(wrench="/ft")})) == {"/ft"}
