"""Read and write the files of the git checkout that `flakybot init` runs in; find its remote."""

import re
import subprocess
from pathlib import Path

from bot.errors import BadInput

_REMOTE = re.compile(
    r"(?m)^remote\.(\S+)\.url \S*?(?:://(?:[^@/\s]+@)?|@)([\w-]+(?:\.[\w-]+)+)"
    r"(?::\d+)?[:/](\S+?)(?:\.git)?/?$"
)


class ProjectFolder:
    def __init__(self, here: Path) -> None:
        self.top = next((top for top in (here, *here.parents) if (top / ".git").exists()), here)

    def workflows(self) -> list[str]:
        found = self.top.glob(".github/workflows/*.y*ml")
        return [file.relative_to(self.top).as_posix() for file in found]

    def read(self, name: str) -> bytes | None:
        """Return a file's bytes, or None if it is missing or lies outside the checkout."""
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

    def remote(self) -> tuple[str, str] | None:
        """Return the host and OWNER/REPO of `upstream`, or else of `origin` or another remote."""
        remotes = self._remotes()
        return (
            remotes.get("upstream") or remotes.get("origin") or next(iter(remotes.values()), None)
        )

    def is_on_enterprise_server(self) -> bool:
        """Return whether there are remotes and none of them is on github.com or ghe.com."""
        hosts = [host for host, _ in self._remotes().values()]
        return bool(hosts) and not any(
            re.search(r"(?:^|\.)(?:github|ghe)\.com", host) for host in hosts
        )

    def _remotes(self) -> dict[str, tuple[str, str]]:
        command = ["git", "config", "--get-regexp", r"remote\..*\.url"]
        try:
            listed = subprocess.run(command, cwd=self.top, capture_output=True, text=True).stdout
        except OSError:
            return {}
        return {name: (host, path) for name, host, path in _REMOTE.findall(listed)}
