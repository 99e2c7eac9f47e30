create function geoab.refuse_change() returns trigger language plpgsql as $$
begin
    raise exception using
        errcode = 'restrict_violation',
        message = 'geoab.' || tg_table_name || ' is write-once, and takes no ' || lower(tg_op);
end
$$;

{% for table in ["experiments", "experiment_stops", "experiment_revisions"] + of_a_launch + of_a_revision %}
-- A customer's right to be erased outranks a frozen membership.
create trigger write_once
before update or truncate {{ "or delete" if table != "experiment_members" }} on geoab.{{ table }}
for each statement execute function geoab.refuse_change();
{% endfor %}

-- Nor can rows be added later: only by the transaction that wrote their parent.
{% for parent, key, written_at, tables in [
    ("experiments", "market, experiment", "launched_at", of_a_launch),
    ("experiment_revisions", "market, experiment, revision", "published_at", of_a_revision),
] %}
create function geoab.refuse_adding_to_{{ parent }}() returns trigger language plpgsql as $$
begin
    if exists (
        select {{ key }} from added
        except
        select {{ key }} from geoab.{{ parent }} where {{ written_at }} = now()
    ) then
        raise exception using
            errcode = 'restrict_violation',
            message = 'geoab.' || tg_table_name || ' is write-once, and takes no later insert';
    end if;
    return null;
end
$$;

{% for table in tables %}
create trigger written_whole
after insert on geoab.{{ table }} referencing new table as added
for each statement execute function geoab.refuse_adding_to_{{ parent }}();
{% endfor %}
{% endfor %}
