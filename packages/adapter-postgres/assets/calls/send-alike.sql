-- Stores records that share a priority and a time and have no key: each pack becomes one run.
-- With no sender, the call is part of a larger transaction.
--
-- A sender that has been quiet may ask for its wake-up to leave with the commit, which saves a round trip. Only one
-- send at a time gets that, so that none waits for another's NOTIFY. Gives JSON: whether this one did.
create function send_alike(
  _queue text, _sender uuid, _sequence bigint, _packs text, _priority integer, _delay bigint, _at bigint,
  _channel text default null, _payload text default null
) returns text language plpgsql as $$
declare
  _now bigint := now_ms();
  _due bigint := coalesce(_at, _now + coalesce(_delay, 0));
  _delayed boolean := _due > _now;
  _timed boolean := _at is not null or _delay is not null;
  _base bigint;
begin
  if _sender is null then
    perform wake_at_commit(_queue);
  elsif is_repeat(_sender, _sequence) then
    return 'false';
  end if;
  _base := nextval('block');

  if octet_length(_packs) < 8000 and strpos(_packs, chr(29)) + strpos(_packs, chr(30)) = 0 then
    -- One record. Setting up the statement below would cost more than storing it.
    insert into pack values (_base / 32, 1, _queue, left(_packs, 12), array[_packs]);
    insert into run (queue, lane, pos, low, priority, size, lapses, kind, timed, entries, dues)
    values (
      _queue, case when _delayed then delayed_lane() else -_priority end, case when _delayed then _due else _base end,
      _base, _priority, octet_length(_packs), 0, 'p', _timed, array[_base], array[_due]
    );
  else
    with written as (
      insert into pack select * from packs_of(_queue, _base, _packs)
      returning id * 32 as low, count, pg_column_size(records) / count as size
    )
    insert into run (queue, lane, pos, low, priority, size, lapses, kind, timed, entries, dues)
    select _queue, case when _delayed then delayed_lane() else -_priority end,
      case when _delayed then _due else low end,
      low, _priority, size, 0, 'p', _timed, array(select generate_series(low, low + count - 1)),
      array_fill(_due, array[count])
    from written;
  end if;

  if _channel is null then return 'false'; end if;
  if not pg_try_advisory_xact_lock(hashtextextended('ackord notify', 0)) then return 'false'; end if;
  perform pg_notify(_channel, _payload);
  return 'true';
end $$;
