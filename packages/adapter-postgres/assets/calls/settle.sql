-- Ends holds. `_asked` has a bit for each entry named in each of `_claims`, which are sorted so that calls cannot
-- deadlock. The three lists count through the entries of all those claims together, from 1. The rest are the new
-- records of `_put_back`, as for send_mixed().
-- Gives JSON: whether there is anything new to claim. If any entry is no longer held it changes nothing, and gives
-- instead the bits that each claim does hold.
create function settle(
  _queue text, _claims uuid[], _asked varbit[], _keyed boolean, _removed integer[], _released integer[],
  _put_back integer[],
  _packs text, _slots integer[], _sizes integer[], _delays bigint[], _ats bigint[]
) returns text language plpgsql as $$
declare
  _now bigint;
  _lease lease;
  _found record;
  _held varbit[];
  _all_held boolean := true;
  _entries bigint[] := '{}';
  _returning item[];
  _replaced item[];
  _renewed item[];
  _spent bigint[];
  _base bigint;
  _news boolean := _released is not null or _put_back is not null;
begin
  if _keyed then
    _now := lock_queue(_queue);
    perform catch_up(_queue, false);
  else
    _now := begin_call();
  end if;

  for i in 1 .. cardinality(_claims) loop
    select * into _lease from lease where claim = _claims[i] and queue = _queue for update;
    _held[i] := _lease.held;
    _all_held := _all_held and found and _lease.held & _asked[i] = _asked[i];
    continue when not _all_held;
    if _released is not null then
      _returning := _returning || array(select item from lease_items(_lease, _released, cardinality(_entries)));
    end if;
    if _put_back is not null then
      _replaced := coalesce(_replaced, array_fill(null::item, array[cardinality(_put_back)]));
      for _found in select * from lease_items(_lease, _put_back, cardinality(_entries)) loop
        _replaced[_found.n] := _found.item;
      end loop;
    end if;
    _entries := _entries || _lease.entries;
  end loop;
  if not _all_held then return to_json(_held); end if;

  for i in 1 .. cardinality(_claims) loop
    if _held[i] = _asked[i] then
      delete from lease where claim = _claims[i];
    else
      update lease set held = held & ~_asked[i] where claim = _claims[i];
    end if;
  end loop;

  _spent := array(select _entries[unnest(_removed)]);
  if _keyed and _removed is not null then _news := vacate(_queue, _now, _spent) or _news; end if;

  if _put_back is not null then
    _base := write_packs(_queue, _packs);
    _renewed := array(
      -- One that was taken before its time goes through the delayed lane again, where it joins its group.
      select (_base + slot, kind, priority, new_due, true, new_size, delayed or new_due > _now, null, 0)::item
      from unnest(_replaced, _slots, _sizes, _delays, _ats)
          as given (entry, kind, priority, due, timed, size, delayed, place, lapses, slot, new_size, delay, at),
        lateral (select coalesce(at, _now + coalesce(delay, 0))) timing (new_due)
    );
    if _keyed then
      update member set entry = (moved.item).entry, item = moved.item
      from (
        select row_id, new as item
        from (select unnest(_replaced) as old, unnest(_renewed) as new) pair, member_of(_queue, (old).entry)
        offset 0
      ) moved
      where member.ctid = moved.row_id;
    end if;
    _spent := _spent || array(select entry from unnest(_replaced));
    _returning := _returning || _renewed;
  end if;

  if _returning is not null then perform give_back(_queue, _now, _returning); end if;
  perform discard(_spent);
  return _news;
end $$;

-- Removes one entry as the last step of a handler's transaction. Failing, if it is lost, stops the COMMIT that follows.
create function finish(_queue text, _claim uuid, _asked varbit, _keyed boolean) returns text language plpgsql as $$
declare
  _answer text := settle(
    _queue, array[_claim], array[_asked], _keyed, array[position(b'1' in _asked)],
    null, null, null, null, null, null, null
  );
begin
  if _answer like '[%' then
    raise 'The lease on this message was lost' using errcode = 'AK002';
  end if;
  return _answer;
end $$;
