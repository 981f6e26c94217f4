from pydantic import BaseModel, ConfigDict

MAX_DAYS = 100_000  # a date this far from today still exists
MAX_NUMBER = 1_000_000_000  # fits a database's integer


class Section(BaseModel):
    """A part of the config. An unknown key is an error, since it is usually a misspelt one."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
