import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import trajecta as tj

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # Else scikit-learn skips one estimator check.
gc.set_threshold(200_000)  # As the command does: the libraries hold many objects to sweep.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The real cohorts and their reference values, which are not in the repository."""
    folder = Path(os.environ.get("TRAJECTA_SHARED", ROOT.parent / "shared")).resolve()
    if not (folder / "data").is_dir():
        reason = "The real cohorts are absent. Set TRAJECTA_SHARED to their folder."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return folder


@pytest.fixture(scope="session")
def rochester(shared):
    return tj.find_patterns(tj.read_cohort(shared / "data" / "rochester.csv"))


@pytest.fixture(scope="session")
def export():
    return tj.simulate_cohort(200, seed=5)


@pytest.fixture(scope="session")
def clinic(export):
    return tj.read_cohort(export, keep=["age", "sex", "site", "true_group"])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
