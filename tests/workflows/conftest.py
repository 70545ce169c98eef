import pytest

from cytoreview.project.store import Project


@pytest.fixture
def project(tmp_path):
    """An empty project with the Paris labels, open."""
    with Project.create(tmp_path / "project") as opened:
        yield opened
