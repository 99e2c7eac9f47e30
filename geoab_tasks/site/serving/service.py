"""One market's request handlers: assigns pages, records events and verifies previews."""

import random
from typing import Any

from sqlalchemy import Engine

from geoab_tasks.config import Market
from geoab_tasks.errors import GeoabError
from geoab_tasks.site.serving.assignment import ServingPolicy
from geoab_tasks.site.serving.policy_reader import read_serving_policy
from geoab_tasks.site.serving.preview import Preview, verify_preview
from geoab_tasks.site.serving.schemas import (
    AssignRequest,
    ConvertRequest,
    FailuresRequest,
    TokenRequest,
)
from geoab_tasks.site.serving.signing import Signer
from geoab_tasks.site.storage.batch_writer import BatchWriter
from geoab_tasks.site.storage.secret import read_secret
from geoab_tasks.warehouse.erasure import read_erasure_keys
from geoab_tasks.warehouse.statements import load_sql
from geoab_tasks.warehouse.user_ids import list_spellings

_MIN_FAILURE_MINUTES = 5  # Even with wait_minutes=0, a page needs time to load and report.
_NO_VISIT_RESPONSE: dict[str, Any] = {
    "token": None,
    "is_holdout": False,
    "variant_id": None,
    "page": {},
    "changes": [],
    "slots": [],
    "failed_slots": {},
}


class VisitGoneError(GeoabError):
    """A token's visit is older than `conversion_days`, or was erased."""


class AssignmentService:
    """Serves one market from a cached policy. Call `refresh_policy` periodically."""

    def __init__(self, store: Engine, market: Market) -> None:
        self._store, self._market = store, market
        self._policy: ServingPolicy | None = None
        self._policy_version: object = None
        parameters = {
            "market": market.name,
            "sticky_days": market.site.sticky_days,
            "conversion_days": market.site.conversion_days,
            "failure_minutes": max(market.site.wait_minutes, _MIN_FAILURE_MINUTES),
        }
        self._visit_writer = BatchWriter(store, "site/record_visits", parameters)
        self._conversion_writer = BatchWriter(store, "site/record_conversions", parameters)
        self._failure_writer = BatchWriter(store, "site/record_failures", parameters)
        self.refresh_policy()

    def refresh_policy(self) -> None:
        """Reload if the layout, the published run or the secret (after a restore) has changed."""
        market_name = self._market.name
        with self._store.connect() as connection:
            secret = read_secret(connection)
            read_erasure_keys(connection)  # Raises ConfigError if a key is missing.
            statement = load_sql("site/serving_policy_version")
            version = secret, connection.execute(statement, {"market": market_name}).one()
            if version != self._policy_version:
                self._secret = secret
                self._visit_signer = Signer(secret, market_name, "visit")
                self._holdout_signer = Signer(secret, market_name, "holdout")
                self._policy = read_serving_policy(connection, self._market)
                self._policy_version = version

    async def assign_page(self, request: AssignRequest) -> dict[str, Any]:
        """Return the page of the visitor's active visit, or commit a new visit and return its page.

        The response's token is None if the site has no slots or the visitor was erased.
        """
        policy, user_id = self._policy, request.user_id
        if policy is None:
            return _NO_VISIT_RESPONSE
        candidate = policy.assign_page(
            user_id,
            request.features,
            holdout_draw=self._holdout_signer.hash_to_unit_interval(user_id),
            page_draw=random.random(),
        )
        candidate["spellings"] = list_spellings(user_id)
        candidate, (now, active_visits) = await self._visit_writer.write_event(user_id, candidate)
        new_visit = now, candidate["is_holdout"], candidate["variant_id"], candidate["page"], None
        visit = active_visits.get(user_id, new_visit)
        if visit is None:  # The visitor was erased.
            return _NO_VISIT_RESPONSE
        started_at, is_holdout, variant_id, page, failed_slots = visit
        return {
            "token": self._visit_signer.sign(f"{started_at} {user_id}"),
            "is_holdout": is_holdout,
            "variant_id": variant_id,
            "page": page,
            "changes": policy.layout.list_changes(page),
            "slots": [] if is_holdout else policy.list_slots(page),
            "failed_slots": failed_slots or {},
        }

    async def record_conversion(self, request: ConvertRequest) -> dict[str, Any]:
        """Commit the visit's conversion. `is_new` is true for at most one call per token."""
        is_first, is_duplicate = await self._update_visit(self._conversion_writer, request)
        return {"is_new": is_first and not is_duplicate}

    async def record_failures(self, request: FailuresRequest) -> dict[str, Any]:
        """Replace the visit's failed slots, and return those that are stored."""
        failed_slots, _ = await self._update_visit(self._failure_writer, request)
        return {"failed_slots": failed_slots}

    async def get_preview(self, request: TokenRequest) -> Preview:
        """Return the token's preview. Raise InvalidTokenError if it is invalid or expired."""
        return verify_preview(self._secret, self._market.name, request.token)

    def close(self) -> None:
        self._visit_writer.close()
        self._conversion_writer.close()
        self._failure_writer.close()

    async def _update_visit(self, writer: BatchWriter, request: TokenRequest) -> tuple[Any, bool]:
        """Commit `request`. Return its result, and whether it duplicated another in its batch.

        Raise InvalidTokenError for an invalid signature, and VisitGoneError for an expired visit.
        """
        token = request.token
        started_at, _, user_id = self._visit_signer.verify(token).partition(" ")
        event = request.model_dump() | {"user_id": user_id, "started_at": started_at}
        written_event = None
        while written_event != event:  # A batch has one event per token; others go in the next.
            written_event, (results,) = await writer.write_event(token, event)
        if token not in results:
            raise VisitGoneError(
                f"The visit is older than conversion_days={self._market.site.conversion_days}, "
                "or was erased."
            )
        return results[token], written_event is not event
