import os
import shutil
from ctypes.util import find_library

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
if find_library("OSMesa"):
    os.environ["MUJOCO_GL"] = "osmesa"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "new_page" in item.fixturenames:
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def sample_episodes(tmp_path_factory):
    """The sample's two episodes. Every test shares them, so none may change them."""
    return robot_annotate.replay(ROOT / "sample", tmp_path_factory.mktemp("sample_episodes"))


@pytest.fixture
def episodes(sample_episodes, tmp_path):
    """A folder with copies of the sample's episodes, which a test may change."""
    return shutil.copytree(sample_episodes[0].parent, tmp_path / "episodes")


@pytest.fixture
def new_page():
    """Opens pages in a real browser. A script error on any of them fails the test."""
    names = ("chromium", "chromium-browser", "google-chrome")
    programs = [program for name in names if (program := shutil.which(name))]
    if not programs:
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=programs[0])

        def opened():
            page = browser.new_page(viewport={"width": 1440, "height": 860})
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: errors.append(error))
            return page

        yield opened
        browser.close()
    assert not errors
