-- Stages the incoming rows until the transaction commits.
create temporary table incoming on commit drop as
select {{ columns | join(", ") }} from source.{{ table }} with no data
