insert into geoab.runs (
    pipeline, market, as_of, cutoff, extraction_id, input_hash, config_hash,
    code_version, inputs, row_counts, warnings
)
select
    pipeline, market, as_of, cutoff, extraction_id, input_hash,
    encode(sha256(convert_to(cast(config as text), 'UTF8')), 'hex'),
    :code_version, inputs, cast(:row_counts as jsonb), warnings
from geoab.extractions
where extraction_id = :extraction_id
on conflict (extraction_id) do update
set code_version = excluded.code_version, row_counts = excluded.row_counts,
    inputs = excluded.inputs, warnings = excluded.warnings
