-- Stores any batch. The arrays have an element for each record, or are null if none has that field; `_slots` gives its
-- entry number within the batch. With no sender, the call is part of a larger transaction.
-- Gives JSON: [slot, status, surviving id] for each record that met another of its unique key, or null if none did.
create function send_mixed(
  _queue text, _sender uuid, _sequence bigint, _packs text, _slots integer[], _sizes integer[],
  _priorities integer[], _delays bigint[], _ats bigint[], _keys text[], _rules text[]
) returns text language plpgsql as $$
declare
  _now bigint;
  _base bigint;
  _items item[];
  _requests member[];
  _merged jsonb;
  _results text;
begin
  if _sender is null then
    perform wake_at_commit(_queue);
  elsif is_repeat(_sender, _sequence) then
    return (select results from send_log where sender = _sender and sequence = _sequence);
  end if;
  _base := write_packs(_queue, _packs);
  if _sender is not null and _keys is not null then
    perform lock_queue(_queue);
    perform catch_up(_queue, _rules && '{group,place}');
  end if;
  _now := now_ms();

  _items := array(
    select (
      _base + slot, coalesce(left(key, 1), 'p'), coalesce(priority, 0), due, coalesce(at, delay) is not null, size,
      due > _now, case when _keys is not null then _base + slot end, 0
    )::item
    from unnest(_slots, _sizes, _priorities, _delays, _ats, _keys) given (slot, size, priority, delay, at, key),
      lateral (select coalesce(at, _now + coalesce(delay, 0))) timing (due)
  );
  if _keys is null then
    perform enqueue(_queue, _items);
    return null;
  end if;

  _requests := array(
    select ((item).entry, null, _queue, key, rule, null, item)::member
    from (select unnest(_items) as item, unnest(_keys) as key, unnest(_rules) as rule) given
  );
  _merged := case when _sender is null then stage(_queue, _requests) else admit(_queue, _requests) end;
  if _merged is null then return null; end if;

  select json_agg(json_build_array((result -> 0)::bigint - _base, result -> 1, result -> 2)) into _results
  from jsonb_array_elements(_merged) result;
  if _sender is not null then
    update send_log set results = _results where sender = _sender and sequence = _sequence;
  end if;
  return _results;
end $$;
