import shlex

from pydantic import Field, ValidationInfo, field_validator

from bot.config.patterns import count_groups
from bot.config.section import MAX_NUMBER, Section

SHELL_WORDS = {"&&", "||", "|", ";", ">", ">>", "<", "2>&1"}


class Rerun(Section):
    workflow: str = "flakybot-rerun.yml"
    """The file in `.github/workflows/` that runs reruns and probes."""
    jenkins_job: str | None = None
    """The address of the parameterised Jenkins job that runs them instead."""
    rehearse: bool = True
    """Whether to try each new or changed job of that workflow once, on a test that CI passes."""
    default_runs: int = Field(default=100, ge=1, le=MAX_NUMBER)
    """Runs of a `rerun` command that gives no count."""
    max_runs: int = Field(default=10_000, ge=1, le=10_000_000)
    """The largest count that a `rerun` command may ask for."""
    minutes: int = Field(default=30, ge=1, le=350)
    """How long one shard may run before it reports what it has."""
    max_shards: int = Field(default=8, ge=1, le=64)
    """The most machines that one rerun is spread over."""
    forks: bool = False
    """Whether a maintainer's command may run the head of a pull request from a fork."""
    timeout: float = Field(default=600, gt=0, le=86_400)
    """The seconds after which one run of a test counts as a hang."""
    jobs: int | None = Field(default=None, ge=1, le=1024)
    """Runs at a time on one machine; by default, one for each core."""
    build_folder: str | None = None
    """CMake's build folder; by default, the nearest one within two levels."""
    binaries: tuple[str, ...] = ()
    """GoogleTest binaries, as paths or shell-style patterns; by default, those that ctest knows."""
    command: str | None = None
    """For another runner, with `{test}`, `{name}`, `{pattern}`, `{dotted}`, `{file}`, `{seed}`."""
    passed: str | None = None
    """A regular expression that the output of `command` must hold for a run to count as passed."""

    @property
    def provider(self) -> str:
        """The CI system that runs the trials."""
        return "jenkins" if self.jenkins_job else "actions"

    @field_validator("command")
    @classmethod
    def _is_one_command(cls, command: str | None) -> str | None:
        if command is not None:
            words = shlex.split(command)
            if not words:
                raise ValueError("is empty")
            if shell := SHELL_WORDS.intersection(words):
                raise ValueError(f"runs without a shell; put what needs {min(shell)} in a script")
        return command

    @field_validator("passed")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None, info: ValidationInfo) -> str | None:
        if pattern and info.context == "file":  # a stored one has been compiled before
            count_groups(pattern)
        return pattern
