"""Records the issues and comments that GitHub should have. Publishing sends the difference."""

import hashlib
import secrets

from sqlmodel import Session, select

from bot.store.tables.posts import Content, Post

STATUS = "status"  # the key of the standing issue, where the digests go


def find_post(session: Session, repository_id: int, key: str) -> Post | None:
    return session.exec(select(Post).filter_by(repository_id=repository_id, key=key)).first()


def want_issue(session: Session, repository_id: int, key: str, content: Content) -> Post:
    """Set the wanted content of the issue for `key`, creating its row if needed."""
    return _want(session, repository_id, key, "issue", content)


def want_comment(
    session: Session, repository_id: int, key: str, body: str, *, on: int | Post
) -> Post:
    """Set the wanted text of the comment for `key`. `on` is a number, or an issue of ours."""
    post = _want(session, repository_id, key, "comment", Content(body=body))
    if post.comment_id is None:
        post.number, post.parent_id = (None, on.id) if isinstance(on, Post) else (on, None)
        # Such a comment can be wanted again after its row was pruned or lost.
        if post.number or key.startswith("digest:"):
            post.nonce = lasting_nonce(repository_id, key)
    return post


def lasting_nonce(repository_id: int, key: str) -> str:
    return hashlib.sha256(f"{repository_id}:{key}".encode()).hexdigest()[:24]


def reply_key(comment_id: int) -> str:
    return f"reply:{comment_id}"


def adopt_issue(session: Session, repository_id: int, key: str, number: int, is_open: bool) -> Post:
    """Use a person's issue for `key`. Its title and body are never edited."""
    post = _want(session, repository_id, key, "issue", Content(body="", open=is_open))
    post.number, post.adopted, post.sent, post.due = number, True, post.wanted, False
    return post


def _want(session: Session, repository_id: int, key: str, kind: str, content: Content) -> Post:
    post = find_post(session, repository_id, key)
    if post is None:
        post = Post(
            repository_id=repository_id,
            key=key,
            kind=kind,
            nonce=secrets.token_hex(12),
            wanted=content,
        )
        session.add(post)
        session.flush()
    elif post.wanted != content:
        post.wanted, post.due, post.logged = content, not post.lost, False
    return post
