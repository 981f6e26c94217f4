import pytest

from bot.ci.jenkins import server
from tests.jenkins import Jenkins


@pytest.fixture
def jenkins():
    with Jenkins("/ci", "flakybot:api-token") as jenkins:
        yield jenkins


@pytest.fixture
def client(jenkins):
    with server.Jenkins(jenkins.url, jenkins.credentials) as client:
        yield client
