"""`flakybot serve` and `flakybot worker` as real processes that start quickly.

Each is forked from one process that has done the imports. All that differs from the command is
the clock: the story moves it by hours and days, and in between it runs at its real pace.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import time
from datetime import UTC, datetime
from functools import partial

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.chaos.preloaded"])


def set_clock(file, now):
    draft = file.with_suffix(".new")
    draft.write_text(str(now.timestamp() - time.time()))
    draft.replace(file)


def read_clock(file):
    return datetime.fromtimestamp(time.time() + float(file.read_text()), UTC)


def _run(args, env, clock, log):
    import flakybot
    from bot.jobs.context import Bot
    from handlers import service

    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(env)
    opened = service.open_bot

    def open_bot(settings, queue) -> Bot:
        bot = opened(settings, queue)
        bot.now = partial(read_clock, clock)
        return bot

    service.open_bot = open_bot
    sys.argv = ["flakybot", *args]
    flakybot.main()


class Forked:
    def __init__(self, args, env, clock, log, target=_run):
        log.touch()
        self.log_file = log
        self.process = _forks.Process(target=target, args=(args, env, clock, log), daemon=True)
        self.process.start()

    @property
    def is_ready(self):
        log = self.log_file.read_text(errors="replace")
        assert self.process.is_alive(), f"it exited with {self.process.exitcode}:\n{log}"
        return "is ready" in log or "Listening on" in log

    def kill(self):
        self.process.kill()
        self.process.join()

    def pause(self):
        os.kill(self.process.pid, signal.SIGSTOP)

    def resume(self):
        os.kill(self.process.pid, signal.SIGCONT)


def _run_release(folder, *how):
    """Through that release's own copy of this module."""
    os.chdir(folder)
    script = "import sys, pickle, tests.chaos.forking as own\n"
    script += "own._run(*pickle.loads(bytes.fromhex(sys.argv[1])))"
    os.execv(sys.executable, [sys.executable, "-c", script, pickle.dumps(how).hex()])


class Released(Forked):
    def __init__(self, folder, *how):
        super().__init__(*how, target=partial(_run_release, folder))
