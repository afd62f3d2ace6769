-- The entries with an id, in one snapshot, each with its state as stats() counts it.
create function find(_queue text, _id text, _now bigint) returns table (item item, state text, is_held boolean)
language plpgsql stable as $$
declare
  _entry bigint;
begin
  for _entry in
    select id * 32 + n - 1 from pack, unnest(records) with ordinality as each_record (record, n)
    where stamp = left(_id, 12) and queue = _queue and left(record, 36) = _id
      and coalesce((select slots >> (n::integer - 1) & 1 from spent where spent.pack = pack.id), 0) = 0
  loop
    return query
    select held_item.item, case when get_bit(overdue(l, _now), i - 1) = 1 then 'ready' else 'active' end, true
    from lease l, array_position(entries, _entry) i, lease_items(l, array[i]) held_item
    where queue = _queue and expires_at > 0 and get_bit(held, i - 1) = 1;
    continue when found;

    item := coalesce(
      (select m.item from member_of(_queue, _entry) m where m.state = 'parked'),
      (select waiting.item from run_of(_queue, _entry), run_items(run) waiting where (waiting.item).entry = _entry)
    );
    continue when item.entry is null;
    state := case when item.due > _now then 'delayed' else 'ready' end;
    is_held := false;
    return next;
  end loop;
end $$;

-- Gives the state, the due time and the record, as list() does.
create function get(_queue text, _id text) returns table (state text, due text, record text) language plpgsql as $$
begin
  perform catch_up(_queue, false);
  return query
  select f.state, case when (item).timed then (item).due::text end,
    (select records[(item).entry % 32 + 1] from pack where id = (item).entry / 32)
  from find(_queue, _id, now_ms()) f limit 1;
end $$;

-- Takes the waiting entry with an id or a unique key out of its run, if it is in one. Null if there is none.
create function take_waiting(_queue text, _id text, _key text, out item item, out is_parked boolean)
language plpgsql as $$
declare
  _now bigint := lock_queue(_queue);
  _entry bigint;
begin
  perform catch_up(_queue, false);
  perform lapse(_queue, _now, 0);
  _entry := case
    when _id is null then (select entry from last_member(_queue, _key) where state <> 'held')
    else (select (f.item).entry from find(_queue, _id, _now) f where not is_held limit 1)
  end;
  if _entry is null then return; end if;
  item := (select m.item from member_of(_queue, _entry) m where m.state = 'parked');
  is_parked := item.entry is not null;
  if not is_parked then item := withdraw(_queue, _entry); end if;
end $$;

create function cancel(_queue text, _id text) returns text language plpgsql as $$
declare
  _entry bigint := ((take_waiting(_queue, _id, null)).item).entry;
begin
  if _entry is null then return false; end if;
  perform vacate(_queue, now_ms(), array[_entry]), discard(array[_entry]);
  return true;
end $$;

create function reschedule(_queue text, _id text, _key text, _delay bigint, _at bigint)
returns text language plpgsql as $$
declare
  _taken record;
  _item item;
  _member record;
  _now bigint;
begin
  -- A group member that has fallen due must have joined before its time changes.
  perform catch_up(_queue, true);
  _taken := take_waiting(_queue, _id, _key);
  if _taken.is_parked is null then return false; end if;
  _now := now_ms();
  _item := retimed(_taken.item, coalesce(_at, _now + coalesce(_delay, 0)), true, _now);

  select row_id, turn into _member from member_of(_queue, _item.entry);
  if found then
    update member set item = _item where ctid = _member.row_id;
    -- It joins its group on the way out of the delayed lane.
    _item.delayed := _item.delayed or _member.turn is null;
  end if;
  if not _taken.is_parked then perform enqueue(_queue, array[_item]); end if;
  return true;
end $$;
