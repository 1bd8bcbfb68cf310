"""What the intake makes of messages that waited in DDS. It must hold on every middleware."""

import time

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

from cell import image, wrench
from robot_annotate.core.messages import Qos, Topic
from robot_annotate.core.time import MILLISECOND
from robot_annotate.nodes.intake import Intake
from robot_annotate.nodes.interfaces import message_class
from support import until


def listening(cell, make):
    """A driver that sends only when told to, and an intake that has had its first message."""
    driver = cell.drive("/topic", make, 0)
    until(lambda: driver.sent)
    intake = Intake(cell.node, "/topic", message_class(driver.kind), Topic("/topic", driver.kind))
    intake.match([Qos()], 1)
    until(driver.publisher.get_subscription_count)
    driver.send()
    until(lambda: intake.drain(time.time_ns()))
    return driver, intake


def send(driver, count):
    for _ in range(count):
        time.sleep(0.005)
        driver.send()
    driver.publisher.wait_for_all_acked()


def test_messages_that_waited_are_dated_by_their_arrival_and_not_by_the_drain(cell):
    driver, intake = listening(cell, wrench)
    send(driver, 60)
    batch = intake.drain(time.time_ns())
    assert batch.payloads == driver.sent[-60:]
    assert np.median(np.diff(batch.received_ns)) > 4 * MILLISECOND


def test_images_that_overflow_the_queue_are_counted(cell):
    driver, intake = listening(cell, image)
    send(driver, 60)
    kept = len(intake.drain(time.time_ns()).payloads)
    counts = intake.take_counts()
    assert kept == 15 and counts.lost == 0
    # With no sequence numbers the count is an estimate, from a sender that keeps time loosely.
    assert counts.overflow == 45 if counts.counted else counts.overflow > 0
