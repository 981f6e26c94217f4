"""Parse the App's private key. This is apart from app.py so that it does not load PyGithub."""

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key


def rsa_key(pem: str) -> RSAPrivateKey | None:
    """Parse a PEM key. Return None for anything but an RSA private key with no password."""
    try:
        key = load_pem_private_key(pem.strip().encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
    return key if isinstance(key, RSAPrivateKey) else None
