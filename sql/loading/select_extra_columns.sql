select name, left_out_because, is_chosen
from source.extra_columns
where market = :market and input = :input
