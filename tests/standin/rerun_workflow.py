"""The shipped rerun workflow, set up as a maintainer would, with no registry in reach.

rerun_workflow.add_to(repo, installable=True)
repo.dispatches[0].execute()                               # every step as it is written
repo.dispatches[0].execute(instead=rerun_workflow.QUICK)   # seconds less for each shard
"""

import sysconfig

from bot.shipped import shipped
from tests.standin.runs import packed

PATH = ".github/workflows/flakybot-rerun.yml"
QUICK = {
    "Install flakybot": "rm -rf .flakybot\n"
    f'echo "FLAKYBOT={sysconfig.get_path("scripts")}/flakybot" >> "$GITHUB_ENV"',
    "Install the project": "true",
}


def write_wheel(folder):
    """A wheel for pip to install, whose `flakybot` command is that of this environment."""
    files = {
        "flakybot.pth": f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n",
        "flakybot-0.dist-info/METADATA": "Metadata-Version: 2.1\nName: flakybot\nVersion: 0\n",
        "flakybot-0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "flakybot-0.dist-info/entry_points.txt": "[console_scripts]\nflakybot = flakybot:main\n",
        "flakybot-0.dist-info/RECORD": "",
    }
    wheel = folder / "flakybot-0-py3-none-any.whl"
    wheel.write_bytes(packed(files))
    return wheel


def add_to(repo, installable=False):
    """Only a workflow that is run with no step replaced must be `installable`."""
    blank, text = 'FLAKYBOT_SOURCE: ""', shipped("flakybot-rerun.yml").read_text()
    assert blank in text
    # Otherwise it names no folder, so that the commit's id is the same in every test run.
    source = write_wheel(repo.github.folder).as_uri() if installable else "file:///flakybot.whl"
    filled = text.replace(blank, f'FLAKYBOT_SOURCE: "{source}"')
    return repo.commit({PATH: filled}, "Let flakybot rerun tests")
