"""The checkout that `flakybot init` reads, and writes into."""

import re
import subprocess
from pathlib import Path

from bot.errors import BadInput


class ProjectFolder:
    def __init__(self, here: Path) -> None:
        self.top = next((one for one in (here, *here.parents) if (one / ".git").exists()), here)

    def workflows(self) -> list[str]:
        found = self.top.glob(".github/workflows/*.y*ml")
        return [file.relative_to(self.top).as_posix() for file in found]

    def read(self, name: str) -> bytes | None:
        """None where it is missing, or lies outside the checkout."""
        path = (self.top / name).resolve()
        try:
            return (
                path.read_bytes()
                if path.is_relative_to(self.top.resolve()) and path.is_file()
                else None
            )
        except OSError as error:
            raise BadInput(f"cannot read {name}: {error.strerror}") from None

    def has(self, name: str) -> bool:
        return (self.top / name).exists() or (self.top / name).is_symlink()

    def write(self, name: str, data: bytes) -> None:
        try:
            (self.top / name).parent.mkdir(parents=True, exist_ok=True)
            (self.top / name).write_bytes(data)
        except OSError as error:
            raise BadInput(f"cannot write {name}: {error.strerror}") from None

    def is_on_enterprise_server(self) -> bool:
        """By its remotes. GitHub's own hosts are github.com and those under ghe.com."""
        command = ["git", "config", "--get-regexp", r"remote\..*\.url"]
        try:
            remotes = subprocess.run(command, cwd=self.top, capture_output=True, text=True).stdout
        except OSError:
            return False
        hosts = re.findall(r"(?:://(?:[^@/\s]+@)?|@)([\w-]+(?:\.[\w-]+)+)", remotes)
        return bool(hosts) and not any(
            re.search(r"(?:^|\.)(?:github|ghe)\.com", one) for one in hosts
        )
