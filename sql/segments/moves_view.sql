-- A view, so that it is right in whatever order the runs were published.
create view geoab.segment_moves as
select run.market, run.as_of, run.previous_as_of, moved.*
from (
    select market, as_of, lag(as_of) over (partition by market order by as_of) as previous_as_of
    from geoab.runs
    where pipeline = 'segments'
) as run
cross join lateral (
    select user_id, earlier.segment_id as from_segment_id, later.segment_id as to_segment_id
    from (
        select * from geoab.segment_assignments
        where market = run.market and as_of = run.previous_as_of
    ) as earlier
    full join (
        select * from geoab.segment_assignments where market = run.market and as_of = run.as_of
    ) as later using (user_id)
    where earlier.segment_id is distinct from later.segment_id
) as moved
where exists (
    select from geoab.segment_assignments where market = run.market and as_of = run.previous_as_of
);
comment on view geoab.segment_moves is 'One row per customer whose segment differs from the run before';
comment on column geoab.segment_moves.market is 'The market''s name in geoab.toml';
comment on column geoab.segment_moves.as_of is 'The later run';
comment on column geoab.segment_moves.previous_as_of is 'The published run before it';
comment on column geoab.segment_moves.user_id is 'The customer';
comment on column geoab.segment_moves.from_segment_id is 'Null if they had no segment';
comment on column geoab.segment_moves.to_segment_id is 'Null if they have none now'
