import pytest
from hypothesis import given
from hypothesis import strategies as st

from robot_annotate.core.annotations import Event
from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.ontology import load_ontology
from robot_annotate.core.plan import Plan, PlannedTask
from robot_annotate.core.time import SECOND
from robot_annotate.tagging.fold import operator_segments, standing
from robot_annotate.tagging.grammar import USAGE, operands, parse
from robot_annotate.tagging.session import MAX_COMMANDS_PER_SECOND, Session

ONTOLOGY = load_ontology()
PLAN = Plan(
    context={"lighting": "day"},
    tasks=(
        PlannedTask(task="stack", instruction="stack it", paraphrases=("pile it",), target=2),
        PlannedTask(task="wiping", subtasks=("wipe", "reset"), context={"object": "sponge"}),
    ),
)


class Operator:
    """Gives one command a second."""

    def __init__(self, plan=None):
        self.obstacles = []
        self.session = Session(ONTOLOGY, plan or Plan(), {}, lambda: self.obstacles)
        self.session.arms = ("left", "right")
        self.seconds = 0

    def __call__(self, *lines):
        for line in lines:
            self.seconds += 1
            done = self.session.handle(parse(line, received_ns=self.seconds * SECOND))
        return done

    @property
    def take(self):
        return self.session.take or self.session.previous

    def segments(self, events=()):
        found = operator_segments(standing(self.take.tags), events, ONTOLOGY, self.take.ended_ns)
        return [
            (s.arm, s.label, s.start_ns / SECOND, s.end_ns and s.end_ns / SECOND) for s in found
        ]


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("  STOP\tSuccess\r\n", "stop success"),
        ("\ufeffForce Start  go", "force-start go"),
        ('start "Pick  it up"', "start Pick it up"),
        ("@ left  Action  grasp", "@left action grasp"),
        ("Outcome FAILURE: it fell", "outcome failure it fell"),
        ("set Lighting\u00a0dim", "set lighting dim"),
    ],
)
def test_case_and_spacing_do_not_matter(typed, clean):
    a, b = parse(typed), parse(clean)
    assert (a.arm, a.verb, operands(a)) == (b.arm, b.verb, operands(b))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("strat", "Did you mean 'start'"),
        ("stop maybe", "success|failure"),
        ("action", "action LABEL"),
        ("set key", "set KEY VALUE"),
        ("undo twice", "expected `undo`"),
        ("say " + "x" * 10**6, "at most 2000"),
        ("stop", "not recording"),
        ("undo", "nothing to undo"),
    ],
    ids=lambda text: text[:20],
)
def test_a_refusal_names_its_cause(line, cause):
    with pytest.raises(AnnotateError, match=cause):
        Operator()(line)


def test_each_tier_and_arm_closes_only_its_own_segment():
    send = Operator()
    send("start", "subtask pick", "@LEFT action reach", "@right action idle", "@left action lift")
    send("end subtask", "action retract", "stop")
    assert send.segments() == [
        ("", "pick", 2, 6),
        ("left", "approach", 3, 5),
        ("right", "idle", 4, 6),
        ("left", "lift", 5, 6),
        ("", "retract", 7, 8),
    ]


def test_an_unknown_label_is_kept_flagged_and_answered():
    done = Operator()("start", "action grsap")
    assert (done.tags[0].label, done.tags[0].known) == ("grsap", False)
    assert "Nearest: grasp" in done.message


def test_a_late_press_snaps_to_its_event_and_keeps_its_time():
    send = Operator()
    send("start", "action approach", "action grasp", "stop")
    grasp = Event(type="grasp", stamp_ns=round(2.6 * SECOND), decided_ns=0, id="g")
    assert send.segments([grasp]) == [("", "approach", 2, 2.6), ("", "grasp", 2.6, 4)]
    snapped = operator_segments(send.take.tags, [grasp], ONTOLOGY, None)[1]
    assert (snapped.pressed_ns, snapped.snapped_to) == (3 * SECOND, "g")
    far = Event(type="grasp", stamp_ns=5 * SECOND, decided_ns=0)
    assert send.segments([far])[1][2] == 3


def test_undo_walks_back_and_restores_the_context():
    send = Operator()
    send(
        "set scene a", "start", "action lift", "set scene b", "undo", "undo", "stop success", "undo"
    )
    assert (send.segments(), send.take.facts.outcome) == ([], None)
    assert send("start").take.context == {"scene": "a"}


def test_an_outcome_after_stop_goes_to_that_take():
    send = Operator()
    send("start", "stop", "outcome failure it fell")
    assert (send.take.facts.outcome.result, send.take.facts.outcome.reason) == (
        "failure",
        "it fell",
    )


def test_confirm_accepts_the_proposal():
    send = Operator()
    send("start").take.events.append(Event(type="drop", stamp_ns=1, decided_ns=1))
    assert send("stop", "confirm").take.facts.outcome.result == "failure"


def test_a_plan_supplies_labels_and_moves_on_at_its_target():
    send = Operator(PLAN)
    send("start", "next", "next", "stop success")
    assert [label for _, label, *_ in send.segments()] == ["stack", "pick", "place"]
    assert (send.take.facts.instruction, send.take.facts.paraphrases) == ("stack it", ["pile it"])
    send("start", "stop failure", "start", "discard", "start", "stop")
    assert [line.done for line in send.session.progress.report(None)] == [2, 0]
    assert send("start", "next").tags[0].label == "wipe"
    assert send.take.context == {"lighting": "day", "object": "sponge"}


def test_start_is_refused_by_name_unless_forced():
    send = Operator()
    send.obstacles.append("/camera is silent")
    with pytest.raises(AnnotateError, match="/camera is silent"):
        send("start")
    assert send("force-start").take


def test_a_flood_is_refused_but_stop_gets_through():
    send = Operator()
    send("start")
    for _ in range(MAX_COMMANDS_PER_SECOND):
        send.session.handle(parse("note x", received_ns=9 * SECOND))
    with pytest.raises(AnnotateError, match="in a second"):
        send.session.handle(parse("note x", received_ns=9 * SECOND))
    assert send.session.handle(parse("stop", received_ns=9 * SECOND)).take.ended_ns


WORDS = st.sampled_from(["", "success", "grasp", "pick", "task", "a b"]) | st.text(max_size=6)
LINES = st.tuples(st.sampled_from(["", "@left"]), st.sampled_from(["start", *USAGE]), WORDS)


@given(st.lists(LINES.map(" ".join), max_size=40))
def test_any_commands_leave_segments_that_never_overlap(lines):
    send = Operator(PLAN)
    for line in ["start", *lines]:
        try:
            send(line)
        except AnnotateError:
            continue
    ends = {}
    for segment in operator_segments(standing(send.take.tags), [], ONTOLOGY, 10**12):
        assert ends.get((segment.tier, segment.arm), 0) <= segment.start_ns <= segment.end_ns
        ends[segment.tier, segment.arm] = segment.end_ns
