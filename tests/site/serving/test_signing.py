"""The constants were produced by the previously deployed code, and must remain valid."""

import pytest

from geoab_tasks.site.serving.preview import verify_preview
from geoab_tasks.site.serving.signing import InvalidTokenError, Signer

SECRET = "test-secret"
MESSAGE = "1772452800000000 Åsa"
VISIT_TOKEN = "MTc3MjQ1MjgwMDAwMDAwMCDDhXNh.1b86bc7ace72108a33b47ce17c9c0d89"
PREVIEW_TOKEN = (  # expires in 2100
    "eyJjaGFuZ2VzIjpbXSwiZWRpdG9yIjoiaHR0cHM6Ly9hLmV4YW1wbGUiLCJleHBpcmVzIjo0MTAyNDQ0ODAwLjB9"
    ".1a1ac51800d17839114a3a57928657fc"
)


def test_previously_issued_tokens_remain_valid():
    signer = Signer(SECRET, "fi", "visit")
    assert signer.verify(VISIT_TOKEN) == MESSAGE
    assert signer.sign(MESSAGE) == VISIT_TOKEN
    assert verify_preview(SECRET, "fi", PREVIEW_TOKEN).editor == "https://a.example"


def test_holdout_hash_is_stable():
    assert Signer(SECRET, "fi", "holdout").hash_to_unit_interval("Åsa") == 0.5603562021964059


@pytest.mark.parametrize(
    ("secret", "market", "purpose"),
    [("other", "fi", "visit"), (SECRET, "se", "visit"), (SECRET, "fi", "preview")],
)
def test_token_is_invalid_for_another_secret_market_or_purpose(secret, market, purpose):
    with pytest.raises(InvalidTokenError):
        Signer(secret, market, purpose).verify(VISIT_TOKEN)
