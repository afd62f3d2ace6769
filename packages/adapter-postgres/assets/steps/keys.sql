-- Forgets keyed entries that have left. The next of each key joins the back of the queue. Says whether any did.
create function vacate(_queue text, _now bigint, _entries bigint[]) returns boolean language plpgsql as $$
declare
  _gone tid[];
  _freed tid[];
  _items item[];
begin
  select array_agg(gone.row_id), array_agg(next.row_id) filter (where next.row_id is not null),
    array_agg(retimed(next.item, (next.item).due, (next.item).timed, _now) order by n)
      filter (where next.row_id is not null)
  into _gone, _freed, _items
  from unnest(_entries) with ordinality as given (entry, n)
  cross join lateral member_of(_queue, given.entry) gone
  left join lateral (
    select row_id, item from member_after(_queue, gone.key, gone.turn)
    where gone.state <> 'parked' limit 1
  ) next on true;

  delete from member where ctid = any (_gone);
  if _freed is null then return false; end if;
  update member set state = 'free' where ctid = any (_freed);
  perform enqueue(_queue, _items);
  return true;
end $$;

create function set_member_state(_queue text, _entries bigint[], _state text) returns void language plpgsql as $$
begin
  update member set state = _state
  where ctid = any (array(select row_id from unnest(_entries) given, member_of(_queue, given)));
end $$;

-- Returns held entries to the queue. One gives way to a newer entry of its unique key, which takes the earlier time.
create function give_back(_queue text, _now bigint, _items item[]) returns void language plpgsql as $$
declare
  _unique bigint[];
  _pair record;
  _newer item;
  _spent bigint[] := '{}';
begin
  if coalesce(cardinality(_items), 0) = 0 then return; end if;
  _unique := array(select entry from unnest(_items) where kind = 'u');
  if _unique <> '{}' then
    for _pair in
      select given.entry, given.due, old.row_id as old_row, newer.row_id as newer_row, newer.item as newer
      from unnest(_items) given, member_of(_queue, given.entry) old,
        member_after(_queue, old.key, old.turn) newer
      where given.kind = 'u'
    loop
      _newer := _pair.newer;
      _newer := retimed(_newer, least(_newer.due, _pair.due), _newer.timed or _pair.due < _newer.due, _now);
      delete from member where ctid = _pair.old_row;
      update member set state = 'free', item = _newer where ctid = _pair.newer_row;
      _spent := _spent || _pair.entry;
      _items := _items || _newer;
    end loop;
    perform set_member_state(_queue, _unique, 'free'), discard(_spent);
    _items := array(select item from (select unnest(_items) as item) given
      where (item).entry not in (select unnest(_spent)));
  end if;
  perform enqueue(_queue, _items);
end $$;
