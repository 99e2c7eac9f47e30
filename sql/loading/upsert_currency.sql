insert into source.currencies (market, input, currency)
values (:market, :input, :currency)
on conflict (market, input) do update set currency = excluded.currency
