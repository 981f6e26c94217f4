import pytest

from tests.sync.serverless import Project, Serverless


@pytest.fixture
def world():
    with Serverless() as world:
        yield world


@pytest.fixture
def repo(world):
    return Project(world)
