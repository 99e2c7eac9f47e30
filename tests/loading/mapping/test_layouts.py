"""Known exports of shops and ad platforms, loaded without options."""

import pandas as pd
import pytest

from geoab_tasks.errors import DataError
from tests.loading.support import (
    format_times,
    get_amounts,
    read_content,
    to_list,
)

SHOPIFY = """\
Name,Email,Financial Status,Fulfillment Status,Currency,Shipping,Total,Created at,\
Lineitem quantity,Lineitem name,Lineitem price,Lineitem fulfillment status,Billing Name,\
Billing City,Billing Province,Billing Country,Shipping City,Shipping Province,Shipping Country,\
Cancelled at,Refunded Amount,Location,Id
#71,a@example.com,partially_refunded,fulfilled,USD,5,45.00,2026-05-04 09:00:00 -0400,2,Mug,10,\
fulfilled,A B,Reno,NV,US,Dayton,OH,US,,10.00,Depot,501
#71,a@example.com,,,,,,2026-05-04 09:00:00 -0400,1,Cap,20,fulfilled,,,,,,,,,,,
#72,b@example.com,voided,unfulfilled,USD,0,8.00,2026-05-04 10:00:00 -0400,1,Pin,8,pending,C D,\
Reno,NV,US,Reno,NV,US,2026-05-04 11:00:00 -0400,0.00,,502
#73,b@example.com,paid,fulfilled,USD,0,25.00,2026-05-05 10:00:00 -0400,1,E-book,25,fulfilled,C D,\
Reno,NV,US,,,,,0.00,,503
"""
WOOCOMMERCE = """\
Order Number,Order Status,Order Date,Customer User ID,City (Billing),State Code (Billing),\
Email (Billing),City (Shipping),State Code (Shipping),Order Refund Amount,Order Total Amount,\
Order Total Tax Amount,SKU,Item #,Item Name,Quantity (- Refund),Item Cost
71,Completed,2026-05-04 09:00,12,Reno,NV,a@example.com,Dayton,OH,10,45,0,m,1,Mug,1,10
71,Completed,2026-05-04 09:00,12,Reno,NV,a@example.com,Dayton,OH,10,45,0,c,2,Cap,1,20
72,Pending payment,2026-05-04 10:00,0,Reno,NV,b@example.com,,,0,8,0,p,1,Pin,1,8
73,Processing,2026-05-05 10:00,0,Reno,NV,b@example.com,,,0,25,0,e,1,E-book,1,25
"""
WOOCOMMERCE_IMPORT_EXPORT = """\
order_id,order_number,order_date,status,order_total,order_currency,customer_id,billing_city,\
billing_state,shipping_city,shipping_state,line_item_1
71,71,2026-05-04 09:00:00,completed,35,USD,12,Reno,NV,Dayton,OH,name:Mug
72,72,2026-05-04 10:00:00,failed,8,USD,0,Reno,NV,,,name:Pin
73,73,2026-05-05 10:00:00,processing,25,USD,0,Reno,NV,,,name:E-book
"""
STRIPE = """\
id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Converted Amount,\
Converted Amount Refunded,Converted Currency,Description,Fee,Refunded date (UTC),Status,\
Customer ID,Card Address City,Card Address State,Dispute Status
ch_71,2026-05-04 13:00:00,36.00,8.00,gbp,true,45.00,10.00,usd,Mug,1.2,2026-05-06 08:00:00,Paid,\
cus_1,Dayton,OH,
ch_72,2026-05-04 14:00:00,8.00,0.00,usd,false,,,,Pin,0,,Failed,cus_2,Reno,NV,
,2026-05-04 15:00:00,8.00,,usd,,,,,Pin,,,requires_payment_method,,,,
ch_73,2026-05-05 14:00:00,25.00,0.00,usd,true,25.00,0.00,usd,E-book,1,,Paid,cus_2,Reno,NV,won
"""
AMAZON_ORDERS = """\
amazon-order-id,purchase-date,order-status,sku,item-status,quantity,currency,item-price,item-tax,\
shipping-price,item-promotion-discount,ship-city,ship-state,ship-country
1-71,2026-05-04T13:00:00+00:00,Shipped,m,Shipped,2,USD,20.00,1.4,2.50,5.00,Dayton,OH,US
1-71,2026-05-04T13:00:00+00:00,Shipped,c,Shipped,1,USD,15.00,1.1,2.50,,Dayton,OH,US
1-71,2026-05-04T13:00:00+00:00,Shipped,x,Cancelled,1,USD,99.00,,,,Dayton,OH,US
1-72,2026-05-04T14:00:00+00:00,Cancelled,p,,0,,,,,,Reno,NV,US
1-73,2026-05-05T14:00:00+00:00,Shipped - Delivered to Buyer,e,Shipped,1,USD,25,,,,RENO,Nevada,US
1-74,2026-05-05T15:00:00+00:00,Cancelled,p,,0,,,,,,Reno,NV,US
""".replace(",", "\t")
AMAZON_PAYMENTS = """\
"All amounts in USD, unless specified"
date/time,settlement id,type,order id,sku,order city,order state,product sales,\
shipping credits,promotional rebates,selling fees,total,Transaction Status
"May 4, 2026 6:00:00 AM PDT",9,Order,1-71,m,Dayton,OH,20,5,0,-3,22,Released
"May 4, 2026 6:00:00 AM PDT",9,Order,1-71,c,Dayton,OH,25,0,-5,-3,17,Released
"May 4, 2026 8:00:00 AM PDT",9,Transfer,,,,,0,0,0,0,-900,Released
"May 4, 2026 9:00:00 AM PDT",9,Refund,1-60,p,Reno,NV,-8,0,0,1,-7,Released
"May 5, 2026 7:00:00 AM PDT",9,Order,1-73,e,Reno,NV,25,0,0,-3,22,Deferred
"May 6, 2026 1:00:00 AM PDT",9,Refund,1-71,m,Dayton,OH,-10,0,0,1,-9,Released
"""
SQUARE = """\
Date,Time,Time Zone,Gross Sales,Net Sales,Tax,Partial Refunds,Total Collected,Net Total,\
Transaction ID,Description,Event Type,Location,Customer ID,Refund Reason,Transaction Status
2026-05-04,06:00:00,Pacific Time (US & Canada),$42.00,$42.00,$3.00,$0.00,$45.00,$44.00,t71,Mug,\
Payment,"Dayton, OH",c1,,Complete
2026-05-04,07:00:00,Pacific Time (US & Canada),$8.00,$8.00,$0.00,$0.00,$8.00,$8.00,t72,Pin,\
Payment,"Reno, NV",,,Voided
2026-05-05,07:00:00,Pacific Time (US & Canada),$25.00,$25.00,$0.00,$0.00,$25.00,$24.00,t73,Book,\
Payment,"Reno, NV",c2,,Complete
2026-05-06,01:00:00,Pacific Time (US & Canada),$0.00,$0.00,$0.00,-$10.00,-$10.00,-$10.00,t71,,\
Refund,"Reno, NV",c1,Damaged,Complete
"""
ORDER_EXPORTS = {
    "Shopify orders": SHOPIFY,
    "WooCommerce orders (Advanced": WOOCOMMERCE,
    "WooCommerce orders (Order Export": WOOCOMMERCE_IMPORT_EXPORT,
    "Stripe payments": STRIPE,
    "Amazon orders": AMAZON_ORDERS,
    "Amazon payments": AMAZON_PAYMENTS,
    "Square transactions": SQUARE,
}
GOOGLE_ADS = """\
Location report
"May 4, 2026 - May 5, 2026"
Campaign,Day,Ad group,City (User location),Region (User location),Currency code,Impr.,Cost
Brand,2026-05-04,One,Dayton,Ohio,USD,"1,200","1,000.50"
Brand,2026-05-04,Two,Dayton,Ohio,USD,30,9.50
Video,2026-05-05,One,Dayton,Kentucky,USD,10,4.00
Total: Account, --, --, --, --,USD,"1,240","1,014.00"
"""
META = """\
Reporting starts,Reporting ends,Campaign name,Ad set name,Region,Amount spent (EUR),Ends
2026-05-04,2026-05-05,,,,50,
2026-05-04,2026-05-05,Video,A,Ohio,30,Ongoing
2026-05-04,2026-05-05,Video,B,Ohio,20,Ongoing
"""
GA4 = """\
# ----------------------------------------
# Free form 1
# 20260504-20260505
# ----------------------------------------

Date,Region,City,Transactions,Total revenue
,,,12,120.5,Grand total
20260504,Ohio,Dayton,7,70.5
20260505,(not set),(not set),5,50
"""


def read_export(kind, content, **options):
    return read_content(kind, content, market_zone="America/New_York", **options)


def list_records(rows):
    frame = rows.frame.assign(date=rows.frame["date"].dt.strftime("%m-%d"))
    return frame.to_numpy().tolist()


@pytest.mark.parametrize("copy_count", [1, 2])
@pytest.mark.parametrize("name", ORDER_EXPORTS)
def test_order_exports_give_identical_sales(name, copy_count):
    rows = read_export("orders", ORDER_EXPORTS[name] * copy_count)
    sales = rows.frame[rows.frame["cancelled_at"].isna()].sort_values("ordered_at")
    assert f"layout: {name}" in rows.notes[0]
    assert sorted(get_amounts(rows).values()) == [25, 35]
    assert to_list(sales["location_id"]) == ["Dayton, OH", "Reno, NV"]
    assert format_times(sales["ordered_at"]) == ["2026-05-04 13:00", "2026-05-05 14:00"]
    assert "@" not in rows.frame.to_csv()


def test_bookings_export_excludes_personal_columns():
    rows = read_export("bookings", SHOPIFY)
    assert get_amounts(rows) == {"#71": 35, "#73": 25}
    assert rows.extra_columns["billing_name"] == "personal data"
    assert to_list(read_export("bookings", WOOCOMMERCE).frame["user_id"]) == ["12", None, None]


def test_column_option_overrides_layout():
    columns = {"amount": "Lineitem quantity*Lineitem price", "location_id": "Billing Province"}
    rows = read_export("orders", SHOPIFY, columns=columns)
    assert get_amounts(rows) == {"#71": 30, "#73": 25}
    assert set(rows.frame["location_id"]) == {"NV"}


def test_missing_column_error_names_layout():
    content = "id,Created date (UTC),Amount\nch_1,2026-05-04 13:00:00,5"
    with pytest.raises(DataError, match=r"Stripe payments.* location_id"):
        read_export("orders", content)


def test_google_ads_report():
    rows = read_export("spend", GOOGLE_ADS)
    assert "Google Ads" in rows.notes[0]
    assert list_records(rows) == [
        ["05-04", "Dayton, Ohio", "Google Ads: Brand", 1010],
        ["05-05", "Dayton, Kentucky", "Google Ads: Video", 4],
    ]
    assert set(read_export("spend", GOOGLE_ADS, channel="search").frame["channel"]) == {"search"}


def test_google_ads_report_without_date_column_uses_title_period():
    content = 'Location report\n"May 4, 2026 - May 5, 2026"\nLocation,Cost\nOhio,9'
    assert list_records(read_export("spend", content)) == [
        ["05-04", "Ohio", "Google Ads", 4.5],
        ["05-05", "Ohio", "Google Ads", 4.5],
    ]


def test_meta_report():
    rows = read_export("spend", META)
    assert (rows.currency, rows.refused) == ("EUR", 1)
    assert list_records(rows) == [[day, "Ohio", "Meta: Video", 25] for day in ("05-04", "05-05")]


def test_duplicate_report_row_requires_repeats():
    content = META + "2026-05-04,2026-05-05,Video,B,Ohio,20.4,Ongoing\n"
    content = content.replace("2026-05-04,2026-05-05,,,,50,\n", "")
    with pytest.raises(DataError, match="--repeats once"):
        read_export("spend", content)
    assert read_export("spend", content, repeats="once").frame["cost"].sum() == 50.4


@pytest.mark.parametrize("is_padded", [False, True])
def test_google_analytics_report(is_padded):
    lines = GA4.splitlines()
    if is_padded:
        lines = [line + "," * (5 - line.count(",")) for line in lines]
    rows = read_export("daily-orders", "\n".join(lines))
    assert "Google Analytics 4" in rows.notes[0]
    assert list_records(rows) == [
        ["05-04", "Dayton, Ohio", 7, 70.5],
        ["05-05", "(not set), (not set)", 5, 50],
    ]


def test_generic_headers_match_no_layout():
    frame = pd.DataFrame({"Day": ["2026-05-04"], "City": "Reno", "Cost": 3})
    with pytest.raises(DataError, match="--channel NAME") as error:
        read_export("spend", frame.to_csv(index=False))
    assert "layout" not in str(error.value)
