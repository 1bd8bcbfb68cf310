import shutil

import pytest
from hypothesis import HealthCheck, settings

import robot_annotate
from support import ROOT

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample_episodes(tmp_path_factory):
    """The sample's two episodes. Shared: never change them."""
    return robot_annotate.replay(ROOT / "sample", tmp_path_factory.mktemp("sample_episodes"))


@pytest.fixture
def episodes(sample_episodes, tmp_path):
    """A folder with copies of them."""
    return shutil.copytree(sample_episodes[0].parent, tmp_path / "episodes")
