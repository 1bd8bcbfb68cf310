import pytest

from robot_annotate.bags.qos import qos_from_yaml, qos_to_yaml
from robot_annotate.core.messages import Qos


def test_every_publisher_comes_back_as_it_was_written():
    offered = (Qos(True, True), Qos(False, False), Qos(True, False), Qos(False, True))
    assert qos_from_yaml(qos_to_yaml(offered)) == offered


def test_policies_may_be_spelled_out():
    text = "- history: keep_last\n  reliability: best_effort\n  durability: transient_local"
    assert qos_from_yaml(text) == (Qos(reliable=False, latched=True),)


@pytest.mark.parametrize("text", ["", "[]", "7", "- depth: 1", "{", "- a"])
def test_text_that_names_no_policies_gives_no_publishers(text):
    assert qos_from_yaml(text) == ()
