"""Define size-limited pydantic field types for the rerun requests and answers exchanged with CI."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetPydanticSchema
from pydantic_core import core_schema

from bot.model.results import MAX_SEEDS, Seed

MAX_RUNS = 10_000_000
MAX_SEED_SETS = 20
MAX_NAMED = 50
MAX_ID = 2_000
MAX_TEXT = 4_000


def sent(**limits: Any) -> GetPydanticSchema:
    """Limit a field as it travels to or from CI. A stored value, such as a sum, is not limited.

    pydantic tells the two apart: `from_json` hands it Python values, and the database JSON text.
    """

    def clean(value: object) -> object:
        """Replace what neither a database nor an environment variable can hold."""
        return re.sub("[\0\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value

    return GetPydanticSchema(
        lambda kind, handler: core_schema.json_or_python_schema(
            handler(kind),
            handler.generate_schema(Annotated[kind, Field(**limits), BeforeValidator(clean)]),
        )
    )


Count = Annotated[int, sent(strict=True, ge=0, le=MAX_RUNS)]
Id = Annotated[str, sent(max_length=MAX_ID)]
Ids = Annotated[tuple[Id, ...], sent(max_length=MAX_NAMED)]
Text = Annotated[str, sent(max_length=MAX_TEXT)]
Nonce = Annotated[str, sent(max_length=100, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]*$")]
Signature = Annotated[str, sent(max_length=200)]
Seeds = Annotated[tuple[Seed, ...], sent(max_length=MAX_SEEDS)]
SeedSets = Annotated[tuple[Seeds, ...], sent(max_length=MAX_SEED_SETS)]
