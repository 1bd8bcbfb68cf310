from robot_annotate.core.messages import Arrivals, Topic, single
from robot_annotate.core.time import SECOND
from robot_annotate.record.pre_roll import PreRoll


def test_a_latched_message_that_is_handed_over_late_still_begins_the_episode():
    pre_roll, urdf = PreRoll(2 * SECOND), Topic("/robot_description", "std_msgs/msg/String")
    pre_roll.add(Arrivals([], 9 * SECOND), max_bytes=1000)
    pre_roll.add(Arrivals([single(urdf, SECOND, b"robot")], 10 * SECOND), max_bytes=1000)
    earlier, recent = pre_roll.split(8 * SECOND)
    assert [batch.payloads for batch in earlier] == [[b"robot"]] and not recent
