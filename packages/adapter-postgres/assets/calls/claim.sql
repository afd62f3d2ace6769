-- Holds entries from the front of a queue. The first row is JSON: [now, next due time, bookmark, bytes, runs], where a
-- run is [count, lapses, is keyed, due times if they were chosen].
--
-- The records follow, as from claimed(), if they are no more than `_inline_bytes`, which a socket takes at once. More
-- must be read after the commit, or a client that stopped reading would keep the queue's lock.
create function claim(
  _queue text, _claim uuid, _max integer, _max_bytes bigint, _lease bigint, _include_delayed boolean, _last bookmark,
  _inline_bytes integer
) returns table (indexes text, records text) language plpgsql as $$
declare
  _now bigint := lock_queue(_queue);
  _bookmark bookmark := heads(_queue, _last, _now);
  _heads bookmark := _bookmark;
  _more boolean;
  _run record;
  _item item;
  _take integer;
  _count integer := 0;
  _bytes bigint := 0;
  _emptied tid[];
  _split tid;
  _oldest xid8;
  _entries bigint[] := '{}';
  _dues bigint[] := '{}';
  _starts integer[];
  _firsts item[];
  _runs text[] := '{}';
  _keyed boolean := false;
  _unique bigint[];
  _next_due bigint;
begin
  if _heads.overdue_from is not null then
    perform lapse(_queue, _now, _heads.overdue_from);
    _heads := heads(_queue, _bookmark, _now);
  end if;
  while floor_of(_heads, staged_lane()) is not null or floor_of(_heads, delayed_lane()) <= _now loop
    _more := let_in(_queue, _now, floor_of(_heads, staged_lane()), floor_of(_heads, delayed_lane()));
    _heads := heads(_queue, _bookmark, _now);
    exit when not _more or _heads.lanes[1] <= 100;
  end loop;

  -- A replayed claim takes nothing more.
  if _heads.lanes is not null then
    if exists (select from lease where claim = _claim) then _max := 0; end if;
  end if;

  if _heads.lanes[1] <= 100 then
    for _run in
      select r.* from unnest(_heads.lanes, _heads.floors) head (lane, floor), lateral (
        select ctid, * from run where queue = _queue and lane = head.lane and pos >= head.floor order by pos limit _max
      ) r
      where head.lane <= 100
    loop
      _take := least(cardinality(_run.entries), _max - _count, greatest(1, (_max_bytes - _bytes - 1) / _run.size + 1));
      if _take = cardinality(_run.entries) then _emptied := _emptied || _run.ctid; else _split := _run.ctid; end if;
      _oldest := least(_oldest, _run.xid);

      if _take = 1 then
        -- Appending one element is done in place, while joining two arrays copies both.
        _entries := _entries || _run.entries[1];
        _dues := _dues || _run.dues[1];
      else
        _entries := _entries || _run.entries[:_take];
        _dues := _dues || _run.dues[:_take];
      end if;
      _starts := _starts || _count + 1;
      _firsts := _firsts
        || (null, _run.kind, _run.priority, null, _run.timed, _run.size, false, _run.pos, _run.lapses)::item;
      _runs := _runs || json_build_array(
        _take, _run.lapses, _run.kind <> 'p', case when _run.timed then _run.dues[:_take] end
      )::text;
      if _run.kind <> 'p' then
        _keyed := true;
        if _run.kind = 'u' then _unique := _unique || _run.entries[:_take]; end if;
      end if;
      _count := _count + _take;
      _bytes := _bytes + _take::bigint * _run.size;
      exit when _count = _max or _bytes >= _max_bytes;
    end loop;

    if exists (select from tally where queue = _queue and last >= _oldest) then
      perform untally(_queue, _emptied || _split);
    end if;
    if _split is not null then
      update run set pos = pos + _take, entries = entries[_take + 1:], dues = dues[_take + 1:], xid = default
      where ctid = _split;
    end if;
    if _emptied is not null then delete from run where ctid = any (_emptied); end if;
  end if;

  if _include_delayed and _count < _max and (_count = 0 or _bytes < _max_bytes) then
    foreach _item in array take_delayed(_queue, _max - _count, greatest(1, _max_bytes - _bytes), _count > 0) loop
      _count := _count + 1;
      _bytes := _bytes + _item.size;
      _entries := _entries || _item.entry;
      _dues := _dues || _item.due;
      _starts := _starts || _count;
      _firsts := _firsts || _item;
      _runs := _runs || json_build_array(1, _item.lapses, _item.kind <> 'p', array[_item.due])::text;
      _keyed := _keyed or _item.kind <> 'p';
      if _item.kind = 'u' then _unique := _unique || _item.entry; end if;
    end loop;
  end if;

  if _count > 0 then
    if _unique is not null then perform set_member_state(_queue, _unique, 'held'); end if;
    _lease := now_ms() + _lease;
    insert into lease (claim, queue, expires_at, kept_until, held, kept, entries, dues, starts, firsts)
    values (_claim, _queue, _lease, _lease, repeat('1', _count)::varbit, repeat('0', _count)::varbit,
      _entries, _dues, _starts, _firsts);
  end if;
  -- A crash that undoes a plain claim only delivers its messages again. A keyed one would let two run at once.
  if not _keyed then set local synchronous_commit = off; end if;

  _next_due := case when floor_of(_heads, staged_lane()) is null then floor_of(_heads, delayed_lane()) else _now end;
  indexes := format(
    '[%s,%s,%s,%s,[%s]]',
    _now, coalesce(_next_due::text, 'null'), to_json(_bookmark::text), _bytes, array_to_string(_runs, ',')
  );
  return next;
  if _count > 0 and _bytes <= _inline_bytes then return query select * from records_of(_entries, false); end if;
end $$;
