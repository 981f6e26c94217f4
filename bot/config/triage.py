from pydantic import Field

from bot.config.section import MAX_NUMBER, Section


class Triage(Section):
    broken_after: int = Field(default=3, ge=2, le=MAX_NUMBER)
    """Failing default-branch commits in a row, in one setting, that make a test broken."""
    mended_after: int = Field(default=3, ge=1, le=MAX_NUMBER)
    """Green runs in a row that end a breakage."""
    flaky_after: int = Field(default=2, ge=2, le=MAX_NUMBER)
    """Independent failures that no change explains, and that make a test flaky."""
    outage_tests: int = Field(default=10, ge=3, le=MAX_NUMBER)
    """Tests failing with one error in one run that make it an outage, or one breakage."""
    release_branches: tuple[str, ...] = ()
    """Release branches with names unlike `release-1.x`, `v2.3` or `stable`, as shell patterns."""
