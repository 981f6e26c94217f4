"""Map each CI system's name, as stored with its runs, to its `Provider` class."""

from bot.ci.actions.provider import ActionsProvider
from bot.ci.jenkins.provider import JenkinsProvider
from bot.ci.provider import Provider

PROVIDERS: dict[str, type[Provider]] = {"actions": ActionsProvider, "jenkins": JenkinsProvider}
