"""Tokens for previewing unsaved changes. The signature keeps third parties from editing a page."""

import time

from pydantic import BaseModel

from geoab_tasks.site.bandit.layout import ElementChange
from geoab_tasks.site.serving.signing import InvalidTokenError, Signer

LIFETIME_SECONDS = 3600


class Preview(BaseModel):
    """The payload of a preview token, and the response of the /preview endpoint."""

    changes: list[ElementChange]
    editor: str  # the only origin with which the previewed page exchanges messages
    expires: float  # Unix time


def sign_preview(
    secret: str, market: str, changes: list[ElementChange], *, editor_origin: str
) -> str:
    """Return a token that applies `changes` to the market's page for LIFETIME_SECONDS."""
    preview = Preview(changes=changes, editor=editor_origin, expires=time.time() + LIFETIME_SECONDS)
    return Signer(secret, market, "preview").sign(preview.model_dump_json())


def verify_preview(secret: str, market: str, token: str) -> Preview:
    """Return the payload of `token`. Raise InvalidTokenError if it is invalid or expired."""
    preview = Preview.model_validate_json(Signer(secret, market, "preview").verify(token))
    if preview.expires < time.time():
        raise InvalidTokenError("The preview token has expired. Open it again from the editor.")
    return preview
