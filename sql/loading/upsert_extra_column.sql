insert into source.extra_columns (market, input, name, left_out_because, is_chosen)
values (:market, :input, :name, :reason, :is_chosen)
on conflict (market, input, name)
do update set left_out_because = excluded.left_out_because, is_chosen = excluded.is_chosen
