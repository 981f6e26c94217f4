"""Find a test's source file in a stack trace, and make CI paths relative to the repository."""

import re

_CHECKOUT = re.compile(
    r".*?/(?:_?work|a|__w)/([^/]+)/\1/|/github/workspace/|.*?/(?:jenkins[^/]*|\.jenkins)/workspace/[^/]+/"
)


def relative(path: str, root: str = "") -> str:
    """Strip the checkout folder from a path. Keep the path if that folder is not recognised."""
    path, root = path.replace("\\", "/"), root.replace("\\", "/").rstrip("/")
    if root and path.startswith(root + "/"):
        return path[len(root) + 1 :]
    if len(path) < 1000 and (checkout := _CHECKOUT.match(path)):
        return path[checkout.end() :]
    return path.removeprefix("./")


def python_file(container: str, text: str) -> str | None:
    """Find the file in a traceback that holds a dotted module or class."""
    for frame in re.finditer(r'^(\S+)\.py:\d+:|^ *File "([^"\n]+)\.py"', text, re.MULTILINE):
        path = relative(frame[1] or frame[2])
        module = path.replace("/", ".")
        if container.partition(".")[0] == "__main__" and not re.search(r"/lib/|-packages/", path):
            return path + ".py"  # the outermost frame of the project's is the script's
        if f"{container}.".startswith(module + "."):
            return path + ".py"
        parts = container.split(".")
        if any(module.endswith("." + ".".join(parts[:size])) for size in (len(parts), -1)):
            return path + ".py"
    return None


def script_in(text: str) -> str | None:
    """Find the test's file in a JavaScript stack: the outermost frame of the project's own."""
    if timed_out := re.search(r"ensure it resolves\. \((.{1,1000})\)", text):  # Mocha
        return relative(timed_out[1])
    frames = re.findall(r"[ (](?:file://)?((?:\w:)?[^\s():]+\.[cm]?[jt]sx?):\d+:\d+", text)
    own = [frame for frame in frames if "node_modules" not in frame]
    return relative(own[-1]) if own else None
