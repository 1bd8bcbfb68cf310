import os
import pty
import re
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS; use scripts/test")

import constructed_streams as streams
from cell import executable, image, wrench
from support import get, until


def link_of(suite):
    suite.says("the live page is at")
    return re.search(r"http://\S+", suite.output)[0]


def test_a_session_on_the_live_page(cell, new_page):
    def pressed(stamp, count):
        message = wrench(stamp, count)
        message.wrench.force.z += 8 * (count % 200 > 150)
        return message

    cell.drive("/wrench", pressed, 100)
    camera = cell.drive("/camera/image_raw", image, 20)
    (cell.folder / "plan.yaml").write_text(
        "tasks: [{task: stack, instruction: <i>stack</i> it, target: 2}]"
    )
    suite = cell.run(config="plan: plan.yaml")
    page, other = new_page(), new_page()
    for each in (page, other):
        each.goto(link_of(suite))
    # On a busy machine a stream may stall, and its sound would replace the one that is awaited.
    page.evaluate("""() => {
        window.sounds = [];
        new MutationObserver((changes) => {
            sounds.push(...changes.map((change) => change.oldValue), document.body.dataset.sound);
        }).observe(document.body, { attributeFilter: ["data-sound"], attributeOldValue: true });
    }""")

    def hears(sound):
        until(lambda: sound in page.evaluate("sounds"), sound)

    page.wait_for_selector("#cameras canvas[data-drawn]")
    page.wait_for_selector("#banner[data-state=ready]")
    page.click("#main button:text-is('Start')")
    other.wait_for_selector("#banner[data-state=recording] #instruction:text-is('<i>stack</i> it')")
    hears("start")
    page.click("button:text-is('Next: pick')")
    page.click("button:text-is('grasp')")
    page.wait_for_selector("button.on:text-is('grasp')")
    page.click("button:text-is('Undo')")
    page.fill("#line", "nearly there")
    page.press("#line", "Enter")
    ends = suite.output.count("contact_end")
    until(lambda: suite.output.count("contact_end") > ends)
    camera.paused = True
    page.wait_for_selector("#problems:has-text('/camera/image_raw has been silent')")
    hears("lost")
    page.keyboard.press(" ")
    hears("stop")
    # Contact alone proposes no outcome, so the operator gives one.
    page.fill("#line", "/outcome success")
    page.press("#line", "Enter")
    page.locator("#line").blur()
    other.wait_for_selector("#takes b:text-is('success')")
    page.wait_for_selector("#plan:has-text('1/2')")
    page.keyboard.press(" ")
    hears("refusal")
    suite.interrupt()
    (episode,) = cell.episodes()
    assert [tag.verb for tag in episode.tags] == [
        "start",
        "task",
        "subtask",
        "say",
        "stop",
        "outcome",
    ]
    page.wait_for_selector("#state:text-is('NO RECORDER')")
    cell.run("--port", urlsplit(page.url).port)
    page.wait_for_selector("#state:not(:text-is('NO RECORDER'))")


def test_a_foreign_page_cannot_open_the_socket(cell):
    link = link_of(cell.run())
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    assert get(link, "/ws", **upgrade)[0] == 101
    assert get(link, "/ws", Origin="http://example.test", **upgrade)[0] == 403
    assert get(link, "/ws", Host="example.test", Origin="http://example.test", **upgrade)[0] == 403


def test_keys_in_a_terminal(cell, monkeypatch):
    cell.drive("/wrench", wrench, 100)
    cell.run()
    ours, theirs = pty.openpty()
    shown = bytearray()

    def read():
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown.extend(data)

    threading.Thread(target=read, daemon=True).start()
    monkeypatch.setenv("TERM", "xterm")
    keys = cell.product("keys", stdin=theirs, stdout=theirs)
    os.close(theirs)
    until(lambda: b"READY" in shown and b"/wrench" in shown, lambda: (shown, keys.output))
    for typed, sign in (
        (b"b", b"twice: stop success"),
        (b":say hello\n", b"noted"),
        (b"bb", b"stopped"),
    ):
        os.write(ours, typed)
        until(lambda: sign in shown, shown)  # noqa: B023
    until(lambda: b"\a" in shown)
    keys.interrupt()
    cell.send("note done")
    (episode,) = cell.episodes()
    assert (episode.tags[1].text, episode.outcome.result) == ("hello", "success")


def test_joystick_buttons_and_axes(cell):
    state = {"buttons": [0], "axes": [1.0]}

    def joy(stamp, _):
        values = np.array(state["axes"], np.float32), np.array(state["buttons"], np.int32)
        return streams.message("sensor_msgs/msg/Joy", streams.header(stamp), *values)

    (cell.folder / "b.yaml").write_text("buttons: {0: force-start, axis0+: stop success}")
    suite = cell.run(config="bindings: b.yaml")
    pad = cell.drive("/joy", joy, 50)
    node = cell.start(
        executable("joystick"), "--ros-args", "-p", f"config:={cell.folder}/config.yaml"
    )
    until(lambda: pad.publisher.get_subscription_count() == 2)
    while "recording" not in suite.output:  # as a person would, until the nodes have met
        for down in (0, 1):
            state["buttons"] = [down]
            pad.flow()
    for level in (0.0, 0.9):
        assert "stop" not in suite.output
        state["axes"] = [level]
        pad.flow()
    suite.says("stopped success")
    node.interrupt()
