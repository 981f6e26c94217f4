"""List the kinds of pull request that the bot proposes.

A new one is a module here and a line below.
"""

from bot.jobs.skips.kinds.fix import FIX
from bot.jobs.skips.kinds.skip import SKIP
from bot.jobs.skips.kinds.unskip import UNSKIP

KINDS = {kind.name: kind for kind in (FIX, SKIP, UNSKIP)}
