"""Does a deployment in trouble end where one in peace does?

    python -m tests.benchmarks.chaos --seed 1

The last release plays the first steps, and is then upgraded with jobs waiting. The story goes on
with checks, a diagnosis, a retry, a skip and a relapse.

The seed fixes the dice, but not how the processes interleave. Exits with 1 on any difference, and
then keeps the logs.
"""

import argparse
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.reading import unpack_release
from tests.chaos.outcome import difference
from tests.chaos.telling import tell
from tests.chaos.trouble import WRITES, Dose
from tests.postgres import Postgres

FULL = Dose(random_kills=4, aimed=WRITES * 2, pauses=2, rate=0.05)
LEAST_KILLS = 50
LAST_RELEASE = "c737970"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repositories", type=int, default=2)
    options = parser.parse_args()
    folder, began = Path(tempfile.mkdtemp(prefix="flakybot-chaos-")), time.monotonic()
    print(f"Logs go to {folder}", flush=True)
    (release := folder / "release").mkdir()
    unpack_release(release, LAST_RELEASE)
    with Postgres(durable=True) as postgres, ThreadPoolExecutor(1) as thread:
        # On SQLite, so that the two databases are compared too.
        in_peace = thread.submit(tell, folder / "clean", options.repositories, release=release)
        trouble = {"postgres": postgres, "dose": FULL, "seed": options.seed, "release": release}
        troubled, counts = tell(folder / "troubled", options.repositories, **trouble)
        clean, _ = in_peace.result()
    kills = sum(count for what, count in counts.items() if "killed" in what)
    for what, count in [("kill -9 in all", kills), *sorted(counts.items())]:
        print(f"{count:6}  {what}")
    print(f"{len(clean):6}  lines compared, after {time.monotonic() - began:.0f} s")
    if differences := difference(clean, troubled):
        sys.exit(differences)
    if kills < LEAST_KILLS:
        sys.exit(f"The story ended before {LEAST_KILLS} kills; tell it in more repositories.")
    print("The two end states are equal.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
