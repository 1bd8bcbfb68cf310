import pytest

from robot_annotate.core.errors import AnnotateError
from robot_annotate.core.ontology import load_ontology
from robot_annotate.robot.profiles import load_config

CLEAN = "arms:\n  arm:\n    wrench: /wrench\nsync:\n  tolerance: 0.001\n"
WRAPPED = "/**:\n  ros__parameters:\n" + "".join(f"    {line}\n" for line in CLEAN.splitlines())
BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(18)
)


def saved(tmp_path, data):
    (tmp_path / "file.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return tmp_path / "file.yaml"


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("/wrench", "wrench"),
        WRAPPED,
    ],
    ids=["bom", "utf16", "crlf", "exponent", "no slash", "wrapper"],
)
def test_a_config_as_people_save_it(tmp_path, variant):
    assert load_config(saved(tmp_path, variant)) == load_config(saved(tmp_path, CLEAN))


def test_words_that_yaml_takes_for_booleans_are_labels(tmp_path):
    assert list(load_ontology(saved(tmp_path, "actions: [on, no, 1]")).actions) == ["on", "no", "1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "arms: {}\n", "line 6.*given twice, first on line 1"),
        ("arms:\n\tarm: {}", "not tabs"),
        ("sync: {tolerance: 5ms}", "with no unit"),
        ("context: " + "[" * 100, "nested deeper"),
        ("#" * 300_000, "larger than the limit"),
        ("arms: {a: {calibration: {" + BOMB.replace("\n", ", ") + "}}}", "aliases expand"),
        ("context: {a: caf\xe9}".encode("latin-1"), "UTF-8"),
    ],
    ids=range(7),
)
def test_a_bad_file_names_its_cause(tmp_path, text, cause):
    with pytest.raises(AnnotateError, match=cause):
        load_config(saved(tmp_path, text))
