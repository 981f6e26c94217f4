"""The CI systems that the bot can reach, by the name that their runs are stored under."""

from bot.ci.actions.provider import ActionsProvider
from bot.ci.jenkins.provider import JenkinsProvider
from bot.ci.provider import Provider

PROVIDERS: dict[str, type[Provider]] = {"actions": ActionsProvider, "jenkins": JenkinsProvider}
