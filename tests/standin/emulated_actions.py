"""The actions that the executor knows. Each takes the runner, `with`, and its outputs."""

import glob
import os
import sysconfig
import venv
from pathlib import Path


class StepFailed(Exception):
    pass


def checkout(runner, given, outputs):
    repo = runner.run.repo
    assert given.get("repository", repo.full_name) == repo.full_name, "that is not emulated"
    ref = given.get("ref") or runner.run.sha
    sha = repo.resolve(ref)
    # The action takes anything short of a whole commit id for a branch or a tag.
    if not sha or (sha != ref and sha.startswith(ref)):
        raise StepFailed(f"A branch or tag with the name '{ref}' could not be found")
    repo.checkout(sha, runner.workspace / given.get("path", ""))
    runner.commit = outputs["commit"] = sha


def setup_python(runner, given, outputs):
    """A new environment that sees the packages of this one, and cannot change them."""
    home = runner.folder / f"python{len(list(runner.folder.glob('python*')))}"
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    ours = sysconfig.get_path("purelib")
    (packages / "tests.pth").write_text(f"import site; site.addsitedir({ours!r})\n")
    python = outputs["python-path"] = str(home / "bin/python")
    for name, module in {"pip": "pip", "pip3": "pip", "pytest": "pytest"}.items():
        script = home / "bin" / name
        script.write_text(
            f"#!{python}\nimport runpy\nrunpy.run_module({module!r}, None, '__main__')\n"
        )
        script.chmod(0o755)
    if given.get("update-environment") != "false":
        runner.add_path(home / "bin")


def upload_artifact(runner, given, outputs):
    name, hidden = given.get("name", "artifact"), given.get("include-hidden-files") == "true"
    for uploads in (runner.artifacts, *(job.get("artifacts", {}) for job in runner.earlier_jobs)):
        if uploads.get(name) and given.get("overwrite") == "true":
            del uploads[name]
        if name in uploads:
            raise StepFailed("Failed to CreateArtifact: (409) Conflict: that name already exists")
    if set(name) & set('":<>|*?\r\n\\/'):
        raise StepFailed(f"The artifact name is not valid: {name}")
    patterns = [runner.workspace / line for line in given["path"].split("\n") if line]
    files = sorted({file for pattern in patterns for file in matching(pattern, hidden)})
    if files:
        root = os.path.commonpath([search_root(pattern) for pattern in patterns])
        runner.artifacts[name] = {str(file.relative_to(root)): file.read_bytes() for file in files}
    elif given.get("if-no-files-found") == "error":
        raise StepFailed(f"No files were found with the provided path: {given['path']}.")


def download_artifact(runner, given, outputs):
    uploads = (job.get("artifacts", {}).get(given["name"]) for job in runner.earlier_jobs)
    if not (files := next(filter(None, uploads), None)):
        raise StepFailed(f"Artifact not found for name: {given['name']}")
    for name, data in files.items():
        (file := runner.workspace / given.get("path", "") / name).parent.mkdir(
            parents=True, exist_ok=True
        )
        file.write_bytes(data)


def matching(pattern, hidden):
    root = search_root(pattern)
    for match in [root] if root == pattern else root.glob(str(pattern.relative_to(root))):
        for file in match.rglob("*") if match.is_dir() else [match]:
            parts = file.relative_to(root.parent).parts
            if file.is_file() and (hidden or not any(part[0] == "." for part in parts)):
                yield file


def search_root(pattern):
    folders = (Path(pattern), *Path(pattern).parents)
    return next(it for it in folders if not glob.has_magic(str(it)) and it.is_dir())


ACTIONS = {
    "actions/checkout": checkout,
    "actions/download-artifact": download_artifact,
    "actions/setup-python": setup_python,
    "actions/upload-artifact": upload_artifact,
}
