import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.ci.jenkins.addresses import BuildPath, below, classic_place, server_of

SERVER = "https://ci.example.org/jenkins"


@pytest.mark.parametrize(
    "url",
    [
        "https://ci.example.org/jenkins/job/a/1/",
        "https://CI.Example.org:443/jenkins/job/a/1/",
        "HTTPS://ci.example.org//jenkins/job/a/1/?page=tests#top",
    ],
)
def test_an_address_under_a_listed_server(url):
    assert server_of(url, [SERVER]) == SERVER


@pytest.mark.parametrize(
    "url",
    [
        "http://ci.example.org/jenkins/job/a/1/",
        "https://ci.example.org:8443/jenkins/job/a/1/",
        "https://ci.example.org.example.com/jenkins/job/a/1/",
        "https://ci.example.org@example.com/jenkins/job/a/1/",
        "https://example.com\\@ci.example.org/jenkins/job/a/1/",
        "https://ci.example.org/jenkins-old/job/a/1/",
        "https://ci.example.org/jenkins/../other/job/a/1/",
        "https://ci.example.org/jenkins/%2e%2e/other/job/a/1/",
        "https://ci.example.org/jenkins/..;/other/job/a/1/",
        "https://ci.example.org:port/jenkins/job/a/1/",
        "ftp://ci.example.org:443/jenkins/job/a/1/",
        "",
    ],
)
def test_an_address_that_only_looks_like_it(url):
    assert server_of(url, [SERVER]) is None


def test_the_most_specific_server_is_chosen():
    servers = ["https://ci.example.org/", SERVER]
    assert server_of(f"{SERVER}/job/a/1/", servers) == SERVER


@given(st.lists(st.text("ab%2F #?é+", min_size=1), min_size=1, max_size=4), st.integers(1, 10**6))
def test_any_name_survives_its_own_address(names, number):
    place = BuildPath(tuple(names), number)
    assert classic_place(below(SERVER, f"{SERVER}/{place.path}display/redirect")) == place
