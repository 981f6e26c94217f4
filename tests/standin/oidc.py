"""The issuer of Actions' identity tokens, at the address that GitHub Enterprise Server uses."""

import functools
import secrets
import time

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

PATH = "/_services/token"


@functools.cache
def signing_key():
    return rsa.generate_private_key(65537, 2048)


def public_keys():
    key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key().public_key(), as_dict=True)
    return {"keys": [key | {"kid": "1", "alg": "RS256", "use": "sig"}]}


def token(run, audience, overrides):
    github, repo, now = run.github, run.repo, int(time.time())
    assert run.head_repo is repo, "a fork's pull request gets no token"
    workflow = f"{repo.full_name}/{run.workflow.path}@{run.ref}"
    claims = {
        "iss": github.oidc_issuer,
        "aud": audience or f"{github.url}/{repo.owner}",
        "sub": f"repo:{repo.full_name}:{'pull_request' if run.pull else f'ref:{run.ref}'}",
        "jti": secrets.token_hex(16),
        "iat": now,
        "nbf": now - 300,
        "exp": now + 300,
        "repository": repo.full_name,
        "repository_id": str(repo.id),
        "repository_owner": repo.owner,
        "repository_owner_id": str(github.account_id(repo.owner)),
        "run_id": str(run.id),
        "run_attempt": str(run.attempt),
        "event_name": run.event,
        "ref": run.ref,
        "sha": run.sha,
        "head_ref": run.branch if run.pull else "",
        "base_ref": run.pull.base if run.pull else "",
        "workflow_ref": workflow,
        "job_workflow_ref": workflow,
        "actor": run.attempts[-1].actor,
        "runner_environment": "github-hosted",
    }
    key = jwt.Key.load(signing_key(), "RS256")
    return jwt.encode(claims | overrides, key, "RS256", headers={"kid": "1"})
