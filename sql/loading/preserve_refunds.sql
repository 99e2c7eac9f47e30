-- Preserves the stored refund if the file has no refund columns, unless that refund was derived
-- from negative lines, which the incoming lines replace.
update pg_temp.incoming
set {% for name in columns %}{{ name }} = coalesce(incoming.{{ name }}, stored.{{ name }}){{ ", " if not loop.last }}{% endfor %}
from source.bookings as stored
where stored.market = :market
  and stored.booking_id = incoming.booking_id
  and stored.refunded_amount is not null
  and jsonb_path_exists(stored.loaded_lines, '$.lines[*][2] ? (@ < 0)') is not true
