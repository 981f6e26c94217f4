"""Installs flakybot's runner: python flakybot-runner.pyz FOLDER, then FOLDER/bin/flakybot perform.

`flakybot init` packs this with the runner's own source. Its few dependencies are pinned by hash.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path


def install(bundle: Path, folder: Path) -> None:
    from bot.model.frameworks import framework_named

    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(folder)
    request = json.loads(os.environ.get("FLAKYBOT_REQUEST") or "{}")
    language = framework_named(request.get("framework", "")).language
    pins = re.split(r"(?m)^# for ", (folder / "requirements.txt").read_text())[1:]
    wanted = [
        lines
        for languages, lines in (pin.split("\n", 1) for pin in pins)
        if not language or {"all", language.id} & set(languages.split())
    ]
    (needed := folder / "needed.txt").write_text("".join(wanted))
    options = "--quiet --disable-pip-version-check --no-compile --no-deps --require-hashes"
    pip = [sys.executable, "-m", "pip", "install", *options.split(), "--only-binary=:all:"]
    if subprocess.call([*pip, "--target", folder / "packages", "--requirement", needed]):
        sys.exit("flakybot: pip could not install the runner's dependencies")
    (command := folder / "bin/flakybot").parent.mkdir(exist_ok=True)
    # -I keeps the project's PYTHONPATH and folder from hiding the runner's modules.
    words = [Path(sys.executable).as_posix(), "-I", folder.as_posix()]
    command.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', newline="\n")
    command.chmod(0o755)


def carry_out(folder: Path, arguments: list[str]) -> None:
    sys.path.insert(1, str(folder / "packages"))
    from bot.errors import BadInput
    from bot.runner.in_ci import answer_request, arm
    from bot.workflows.settings import select_setting

    plain = {"arm": arm, "select": select_setting}.get(arguments[0])
    try:
        print(plain() if plain else answer_request(Path(arguments[2]), arguments[4:]))
    except BadInput as error:
        sys.exit(f"flakybot: {error}")


if sys.version_info < (3, 11):  # noqa: UP036  it is run by whatever Python a CI machine has
    sys.exit("flakybot: its runner needs Python 3.11 or later")
here, arguments = Path(sys.argv[0]).resolve(), sys.argv[1:]
shape = " ".join(word.replace(" ", "_") for word in arguments)
if here.is_file() and len(arguments) == 1:
    install(here, Path(arguments[0]).resolve())
elif re.fullmatch(r"arm|select|perform --output \S+( -- .+)?", shape):
    carry_out(here, arguments)
else:
    sys.exit(__doc__)
