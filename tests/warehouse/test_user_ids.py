import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from geoab_tasks.warehouse.user_ids import UNNORMALIZED_PATTERN, normalize_user_id


def list_number_spellings(number):
    grouped = f"{number:,}"
    return [
        *(f"{number}{fraction}" for fraction in (".", ".0", ".000", ",0", ",00")),
        *(grouped.replace(",", separator) for separator in (",", " ", "\u00a0", "\u202f", "'")),
        f"{grouped}.00",
        f"{grouped.replace(',', '.')},00",
        f"{number:+}",
        f" {number}\t",
        f"{number:.18e}",
        f"{number:.14E}".replace(".", ","),
    ]


@given(st.integers(-(10**14), 10**14).filter(bool))
def test_every_spelling_of_an_integer_has_one_normal_form(number):
    assert set(map(normalize_user_id, list_number_spellings(number))) == {str(number)}


@pytest.mark.parametrize(
    "user_id", ["007", "U1", "u1.0", "1e5", "17850.5", "1,78,50", "1.5e0", "-", "", "a@b.fi"]
)
def test_other_ids_are_kept(user_id):
    assert normalize_user_id(user_id) == user_id


def test_long_numbers_lose_no_digit():
    assert normalize_user_id("1515915625207851155.0") == "1515915625207851155"


def test_sql_pattern_matches_every_unnormalized_id(store):
    @given(st.lists(st.text("0019.,+-eE' \t\u00a0a", max_size=7), min_size=50), st.integers(1))
    def check_ids(user_ids, number):
        changed_ids = [
            user_id
            for user_id in [*user_ids, *list_number_spellings(number)]
            if normalize_user_id(user_id) != user_id
        ]
        unmatched_query = text("select id from unnest(:ids) as id where id !~ :pattern")
        values = {"ids": changed_ids, "pattern": UNNORMALIZED_PATTERN}
        assert connection.scalars(unmatched_query, values).all() == []

    with store.connect() as connection:
        check_ids()
