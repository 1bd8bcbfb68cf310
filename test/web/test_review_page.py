import json
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

import faults
from robot_annotate import Scene, find_episodes, open_episode
from robot_annotate.dataset.prelabel import Proposal, prelabel
from support import get

SCENE = "/scene_camera/image_raw/compressed"


@pytest.fixture
def serve(episodes):
    servers = []

    def start(*options):
        command = [
            sys.executable,
            "-m",
            "robot_annotate",
            "review",
            episodes,
            "--port",
            "0",
            *options,
        ]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return re.search(r"http://\S+", servers[-1].stdout.readline())[0]

    yield start
    for server in servers:
        server.kill()
        server.communicate()


class Reviewer:
    def __init__(self, page, link, episodes):
        self.page, self.path = page, find_episodes(episodes)[0]
        page.goto(link)
        page.wait_for_selector("body[data-open]")

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def edit(self, *keys, text=None, action=None):
        """Press keys, answer the prompt, and return the episode once the edit is on the disk."""
        with self.page.expect_response("**/api/edit*") as answer:
            self.keys(*keys)
            if text is not None:
                self.answer(text)
            if action:
                action()
        assert answer.value.ok, answer.value.text()
        self.page.evaluate(
            "import('/static/session.js').then((session) => session.enqueue(() => {}))"
        )
        return open_episode(self.path)

    def answer(self, text):
        self.page.fill("#ask[open] input", text)
        self.keys("Enter")

    def go(self, seconds):
        self.keys("Home", *["Shift+ArrowRight"] * seconds)
        self.page.wait_for_selector(f"#clock:has-text('0:{seconds:02d}.00')")

    def drag(self, selector, start, end):
        box = self.page.locator(selector).first.bounding_box()
        for (x, y), then in ((start, self.page.mouse.down), (end, self.page.mouse.up)):
            self.page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
            then()


def track(episode, tier):
    return [
        (s.label, round((s.start_ns - episode.start_ns) / 1e9, 2))
        for s in episode.segments
        if s.tier == tier
    ]


def test_segments_and_events_from_the_keyboard_with_undo(new_page, serve, episodes):
    reviewer = Reviewer(new_page(), serve(), episodes)
    recording = (reviewer.path / "episode_0.mcap").read_bytes()
    before = track(open_episode(reviewer.path), "action")
    reviewer.keys("ArrowDown", "ArrowDown")
    reviewer.go(3)
    assert track(reviewer.edit("s"), "action")[1] == ("approach", 3)
    assert track(reviewer.edit("r", text="Align"), "action")[1] == ("align", 3)
    reviewer.go(2)
    assert track(reviewer.edit("m"), "action") == before
    assert track(reviewer.edit("u"), "action")[1] == ("align", 3)
    assert track(reviewer.edit("U"), "action") == before
    assert track(reviewer.edit("Delete"), "action") == before[1:]
    assert track(reviewer.edit("n", text="idle"), "action")[0] == ("idle", 2)
    reviewer.keys(*["ArrowDown"] * 3)
    added = reviewer.edit("n", text="slip").events[0]
    assert (added.type, added.source) == ("slip", "reviewer")
    assert reviewer.edit("]", "r", text="grasp_miss").events[1].type == "grasp_miss"
    assert (reviewer.path / "episode_0.mcap").read_bytes() == recording


def test_a_dragged_boundary_snaps_to_an_event(new_page, serve, episodes):
    reviewer = Reviewer(new_page(), serve(), episodes)
    episode = open_episode(reviewer.path)
    place = next(s for s in episode.segments if (s.tier, s.label) == ("action", "place"))
    contact = next(event for event in episode.events if event.type == "contact_start")
    box = reviewer.page.locator("#timeline").bounding_box()

    def point(time_ns, off=0):
        share = (time_ns - episode.start_ns) / (episode.end_ns - episode.start_ns)
        return (104 + share * (box["width"] - 112) + off) / box["width"], (156 + 2.5 * 24) / box[
            "height"
        ]

    edited = reviewer.edit(
        action=lambda: reviewer.drag(
            "#timeline", point(place.start_ns), point(contact.stamp_ns, -5)
        )
    )
    edges = {s.label: (s.start_ns, s.end_ns) for s in edited.segments if s.tier == "action"}
    assert edges["transport"][1] == edges["place"][0] == contact.stamp_ns


def test_verdicts_words_trims_and_splits(new_page, serve, episodes):
    faults.say(find_episodes(episodes)[1], "instruction", text="<img src=x onerror=alert(1)>")
    reviewer = Reviewer(new_page(), serve("--author", "ada"), episodes)
    page = reviewer.page
    page.wait_for_selector("#views canvas[data-row='0']")
    reviewer.keys("ArrowRight", "ArrowRight", "ArrowRight")
    page.wait_for_selector("#views canvas[data-row='2']")
    assert reviewer.edit("p", text="move the cube").paraphrases == ["move the cube"]
    reviewer.keys("t")
    page.wait_for_selector("#instruction:focus")
    page.keyboard.type("new words")
    assert reviewer.edit("Enter").instruction == "new words"
    reviewer.go(2)
    reviewer.edit("i")
    reviewer.go(6)
    reviewer.edit("x")
    first, second = reviewer.edit("f").clips
    assert (first.end_ns - first.start_ns, second.start_ns, second.outcome.result) == (
        4 * 10**9,
        first.end_ns,
        "failure",
    )
    assert first.outcome.result == "success"
    accepted = reviewer.edit("a")
    assert accepted.review == "accepted" and {edit.author for edit in accepted.edits} == {"ada"}
    page.wait_for_selector("#list .on:has-text('<img src=x')")
    assert not page.locator("img").count()
    page.select_option("select[name=review]", "none")
    page.wait_for_selector("#count:text-is('1 episode')")


def test_two_reviewers_see_and_keep_each_others_edits(new_page, serve, episodes):
    ada, bo = (Reviewer(new_page(), serve("--author", name), episodes) for name in ("ada", "bo"))
    ada.edit("p", text="one")
    bo.edit("p", text="two")
    ada.page.wait_for_selector("#facts:has-text('two')")
    assert ada.edit("u").paraphrases == ["two"]


def test_drawing_adjusting_and_keyframes(new_page, serve, episodes):
    reviewer = Reviewer(new_page(), serve(), episodes)
    page, camera, cloud = (
        reviewer.page,
        "#views figure:first-child canvas",
        "#views figure:last-child canvas",
    )
    page.wait_for_selector(f"{cloud}[data-row]")

    def choose(key, name):
        reviewer.keys(key)
        reviewer.answer(name)
        page.wait_for_selector("#tools .on")

    def clicks():
        for point in ((0.6, 0.4), (0.8, 0.4), (0.8, 0.6)):
            reviewer.drag(camera, point, point)
        reviewer.keys("Enter")

    choose("b", "cup")
    (box,) = reviewer.edit(action=lambda: reviewer.drag(camera, (0.1, 0.4), (0.3, 0.5))).labels
    assert (box.topic, box.values[0], box.values[2]) == (
        SCENE,
        pytest.approx(64, abs=4),
        pytest.approx(192, abs=4),
    )
    page.wait_for_selector("#views[data-labels*=cup]")
    (moved,) = reviewer.edit(action=lambda: reviewer.drag(camera, (0.2, 0.45), (0.3, 0.45))).labels
    assert moved.values[0] - box.values[0] == pytest.approx(64, abs=4)
    assert reviewer.edit("L", text="the red cube").tags[-1].label == box.track
    reviewer.keys("C")
    reviewer.go(2)
    assert "cup" in [label.category for label in Scene(reviewer.edit("V")).in_image(SCENE, [10])[0]]
    for key, name in (("g", "surface"), ("l", "edge"), ("h", "hand")):
        choose(key, name)
        reviewer.edit(action=clicks)
    choose("c", "crate")
    labels = reviewer.edit(action=lambda: reviewer.drag(cloud, (0.6, 0.45), (0.7, 0.55))).labels
    sizes = {label.shape: len(label.values) for label in labels}
    assert sizes == {"box": 4, "polygon": 6, "polyline": 6, "keypoints": 63, "cuboid": 10}
    page.wait_for_selector("#views[data-labels*='crate,']")
    reviewer.drag(cloud, (0.65, 0.5), (0.65, 0.5))
    assert next(x for x in reviewer.edit("q").labels if x.shape == "cuboid").values[5] > 0


def test_proposals_are_accepted_and_rejected_from_the_keyboard(new_page, serve, episodes):
    proposals = [
        Proposal("box", "cup", [9, 9, 50, 50], 0.6),
        Proposal("box", "ghost", [90, 9, 150, 50], 0.9),
    ]
    prelabel(open_episode(find_episodes(episodes)[0]), lambda _: proposals, "two boxes", 0.5)
    reviewer = Reviewer(new_page(), serve(), episodes)
    before = len(open_episode(reviewer.path).labels)
    reviewer.keys("N")
    reviewer.page.wait_for_selector("#views[data-labels*=ghost]")
    accepted = [label for label in reviewer.edit("Tab", "A").labels if label.source == "reviewer"]
    assert [label.category for label in accepted] == ["cup"]
    assert len(reviewer.edit("D").labels) == before - 1


def test_it_serves_only_its_own_user_and_folder(serve, episodes, sample_episodes):
    (episodes / "linked").symlink_to(sample_episodes[0])
    link = serve()
    assert (
        link.startswith("http://127.0.0.1:")
        and len(json.loads(get(link, "/api/episodes")[1])["rows"]) == 3
    )
    assert get(link, "/api/episodes", Host="example.test")[0] == 403
    assert get(link, "/api/episodes", Origin="http://example.test")[0] == 403
    for path in (
        "/static/..%2Fserver.py",
        f"/api/episode?key={sample_episodes[0]}",
        "/api/episode?key=..",
        "/api/episode?key=linked",
    ):
        assert get(link, path)[0] in (400, 404)


def test_any_other_address_needs_the_token(serve):
    link = serve("--host", "0.0.0.0")
    assert [
        get(link, f"/{query}")[0] for query in ("", "?token=x", f"?{urlsplit(link).query}")
    ] == [401, 401, 200]
