"""What every part of the stand-in shares: refusals, and the one lock on its state."""

import functools

ACTIONS = "github-actions[bot]"  # the login of every workflow's GITHUB_TOKEN


class Refused(Exception):
    """An answer other than success. `blame` marks one that no correct client ever earns."""

    def __init__(self, status, message, *, errors=None, headers=None, blame=False):
        super().__init__(message)
        self.status, self.headers, self.blame = status, headers or {}, blame
        self.body = {"message": message, "status": str(status), "documentation_url": "about:blank"}
        if errors:
            self.body["errors"] = errors


def not_found():
    return Refused(404, "Not Found")


def found(candidates):
    for candidate in candidates:
        if candidate is not None:
            return candidate
    raise not_found()


def invalid(resource, code, *, blame=False, **details):
    error = {"resource": resource, "code": code, **details}
    return Refused(422, "Validation Failed", errors=[error], blame=blame)


def check_length(resource, field, value, limit):
    if value is not None and len(value) > limit:
        message = f"{field} is too long (maximum is {limit})"
        raise invalid(resource, "custom", field=field, message=message, blame=True)


def atomic(method):
    """A test's thread and the server's threads take turns."""

    @functools.wraps(method)
    def locked(self, *args, **kwargs):
        with self.github.lock:
            return method(self, *args, **kwargs)

    return locked


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content
