"""Keeps the JSON keys of renamed dataclass fields, which stored models still use."""

from pydantic import ConfigDict, with_config

# Decorates a dataclass whose fields are annotated with `Field(alias=STORED_KEY)`.
with_stored_keys = with_config(ConfigDict(serialize_by_alias=True))
