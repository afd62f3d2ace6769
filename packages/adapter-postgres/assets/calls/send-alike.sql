-- Stores records that share a priority and a time and have no key: each pack becomes one run.
-- With no sender, the call is part of a larger transaction.
create function send_alike(_queue text, _sender uuid, _sequence bigint, _packs text, _priority integer, _delay bigint, _at bigint)
returns text language plpgsql as $$
declare
  _now bigint := now_ms();
  _due bigint := coalesce(_at, _now + coalesce(_delay, 0));
  _base bigint;
begin
  if _sender is null then
    perform wake_at_commit(_queue);
  elsif is_repeat(_sender, _sequence) then
    return null;
  end if;
  _base := nextval('block');

  with given as materialized (
    select _base + (n - 1) * 32 as low, string_to_array(records, chr(30)) as records, octet_length(records) as size
    from string_to_table(_packs, chr(29)) with ordinality as each_pack (records, n)
  ), written as (
    insert into pack select low / 32, _queue, left(records[1], 12), records from given
  )
  insert into run (queue, lane, pos, low, priority, size, lapses, kind, timed, entries, dues)
  select _queue, case when _due > _now then delayed_lane() else -_priority end, case when _due > _now then _due else low end,
    low, _priority, size / cardinality(records), 0, 'p', coalesce(_at, _delay) is not null,
    array(select generate_series(low, low + cardinality(records) - 1)), array_fill(_due, array[cardinality(records)])
  from given;
  return null;
end $$;
