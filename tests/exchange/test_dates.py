from datetime import date

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import to_excel

from cytoreview.errors import UserError
from cytoreview.exchange.dates import read_date, readings

TODAY = date(2026, 6, 1)
DAYS = st.dates(date(1927, 1, 1), TODAY)
ORDERS = {
    None: ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y-%m-%dT23:30:00+02:00", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y", "%d%b%Y"],
    "day-first": ["%d/%m/%Y", "%d.%m.%y", "%d-%m-%Y 14:05:09", "%d. %m. %Y"],
    "month-first": ["%m/%d/%Y", "%m/%d/%y 2:05 PM"],
    "year-first": ["%y-%m-%d"],
}


@seed(0)
@settings(max_examples=60, deadline=None)
@given(DAYS)
def test_what_strftime_and_a_spreadsheet_write_is_read_back(day):
    for order, patterns in ORDERS.items():
        for pattern in patterns:
            assert read_date(day.strftime(pattern), order, TODAY) == day
    assert read_date(f"{to_excel(day):.0f}") == day
    assert read_date(f"{to_excel(day):.0f},75") == day


@seed(0)
@settings(max_examples=60, deadline=None)
@given(DAYS, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%y-%m-%d"]))
def test_with_no_order_a_date_is_right_or_refused(day, pattern):
    try:
        assert read_date(day.strftime(pattern), latest=TODAY) == day
    except UserError as error:
        assert f"{day.day} {day:%B %Y}" in str(error)


@seed(0)
@settings(max_examples=150, deadline=None)
@given(st.text("0123456789/.-: ,TmarMZ²٣年", max_size=14))
def test_any_text_gives_likely_dates_or_none(text):
    assert all(1900 < day.year < 2100 for day in readings(text).values())


@pytest.mark.parametrize(
    "text",
    [
        "25. März 2024",
        "25 mars 2024",
        "25 de marzo de 2024",
        "March 25th, 2024",
        "2024年3月25日",
        "25032024",
        "25/03/24",
    ],
)
def test_other_spellings(text):
    assert read_date(text) == date(2024, 3, 25)


@pytest.mark.parametrize(
    "text", ["", "1954", "March 2024", "03/2024", "31/02/2024", "25/03/2024?", "1900-01-01", "5 jui 2024", "soon"]
)
def test_what_is_not_a_whole_date_is_refused(text):
    with pytest.raises(UserError, match="is not a date"):
        read_date(text)
