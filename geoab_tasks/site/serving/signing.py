"""Signed tokens, in the format BASE64URL(message).HEX(MAC).

Browsers keep visit tokens for weeks, so the format must not change. That rules out itsdangerous,
which encodes its signatures in base64.
"""

import base64
import hashlib
import hmac

from geoab_tasks.errors import GeoabError


class InvalidTokenError(GeoabError):
    """A token is expired, modified, or signed for another market or purpose."""


class Signer:
    """Signs with a key for one market and purpose. Keyed BLAKE2b is a faster MAC than HMAC."""

    def __init__(self, secret: str, market: str, purpose: str) -> None:
        key = hmac.digest(secret.encode(), f"{market}/{purpose}".encode(), "sha256")
        self._mac = hashlib.blake2b(key=key, digest_size=16)

    def sign(self, message: str) -> str:
        """Return a URL-safe token that authenticates `message` but does not encrypt it."""
        payload = base64.urlsafe_b64encode(message.encode())
        return f"{payload.decode()}.{self._compute_mac(payload).hex()}"

    def verify(self, token: str) -> str:
        """Return the message of `token`. Raise InvalidTokenError if its signature is invalid."""
        payload, _, signature = token.encode().rpartition(b".")
        if not hmac.compare_digest(signature, self._compute_mac(payload).hex().encode()):
            raise InvalidTokenError("token has an invalid signature for this site.")
        return base64.urlsafe_b64decode(payload).decode()

    def hash_to_unit_interval(self, message: str) -> float:
        """Map `message` to a fixed number in [0, 1) that is unpredictable without the secret."""
        return int.from_bytes(self._compute_mac(message.encode())[:6]) / 2**48

    def _compute_mac(self, message: bytes) -> bytes:
        mac = self._mac.copy()
        mac.update(message)
        return mac.digest()
