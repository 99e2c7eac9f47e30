"""Keeps the values of columns that may identify a person out of a suite's results."""

import copy
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from great_expectations.util import convert_to_json_serializable

from geoab_tasks.validation.user_suites.files import QUERY_TYPE, UserExpectation, iterate_conditions

_HIDDEN = "(hidden)"
_COUNT_KEYS = ("element_count", "unexpected_count", "unexpected_percent")
# The observed value of these types is a count, a share or a type, whatever the column.
_ANONYMOUS_TYPE = re.compile("unique_value_count|proportion_of|of_type|type_list|type_to_be")
_IDENTIFIER_LIKE = re.compile(r"@|\d{4}")
_SQL_LITERAL = re.compile(r"'(?:[^']|'')*'|\b\d+\b")


@dataclass(frozen=True)
class Privacy:
    """Every column is private unless listed: a name does not tell what a column holds."""

    public_columns: frozenset[str]
    user_id_column: str | None

    def is_public(self, columns: Iterable[str]) -> bool:
        return self.public_columns.issuperset(columns)

    def filter_result(self, expectation: UserExpectation, result: dict[str, Any]) -> dict[str, Any]:
        """Return the parts of a Great Expectations result that may be stored."""
        keys = list(_COUNT_KEYS)
        if self.is_public(expectation.columns):
            keys += ["observed_value", "partial_unexpected_list"]
        elif _ANONYMOUS_TYPE.search(expectation.type):
            keys.append("observed_value")
        # Through JSON, because Great Expectations' renderer fails on NumPy's floats.
        kept = convert_to_json_serializable({key: result[key] for key in keys if key in result})
        return dict(json.loads(json.dumps(kept)))

    def hide_arguments(self, expectation: UserExpectation) -> UserExpectation:
        """Return it for display, without the people that it may name, such as test accounts."""
        kwargs = copy.deepcopy(expectation.kwargs)
        is_deny_list = "not_be_in_set" in expectation.type
        for key in kwargs.keys() & {"value_set", "value_pairs_set"}:
            if self._may_name_person(expectation.columns, kwargs[key], is_deny_list):
                kwargs[key] = [_HIDDEN if key == "value_set" else (_HIDDEN, _HIDDEN)]
        partition = kwargs.get("partition_object") or {}
        if "values" in partition and self._may_name_person(
            expectation.columns, partition["values"]
        ):
            partition["values"] = [_HIDDEN] * len(partition["values"])
        for condition in iterate_conditions(kwargs.get("row_condition")):
            self._hide_condition(condition)
        if expectation.type == QUERY_TYPE:
            query = kwargs["unexpected_rows_query"]
            names_user_id = self.user_id_column and self.user_id_column.lower() in query.lower()
            kwargs["unexpected_rows_query"] = _SQL_LITERAL.sub(
                lambda match: _HIDDEN if names_user_id or "@" in match[0] else match[0], query
            )
        return replace(expectation, kwargs=kwargs)

    def _hide_condition(self, condition: dict[str, Any]) -> None:
        value = condition.get("parameter")
        if value is not None and self._may_name_person([condition["column"]["name"]], value):
            condition["parameter"] = [_HIDDEN] if isinstance(value, list) else _HIDDEN

    def _may_name_person(self, columns: list[str], values: Any, is_deny_list: bool = False) -> bool:
        is_suspect = is_deny_list or _IDENTIFIER_LIKE.search(str(values))
        return self.user_id_column in columns or bool(is_suspect and not self.is_public(columns))
