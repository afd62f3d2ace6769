-- Where each lane of a queue begins now.
--
-- An old snapshot keeps every deleted row in the index, so a scan from the start of a lane grows slower with each
-- message. A consumer therefore passes back the last answer. The rows that its snapshot saw are at or after its floors;
-- the others, such as a send that was still committing, are found by their transaction ids. Leases need no such care,
-- since one that is written later also expires later.
create function heads(_queue text, _last bookmark, _now bigint) returns bookmark language plpgsql as $$
declare
  _next bookmark;
begin
  _next.incarnation := (select token from incarnation order by token limit 1)
    || ' ' || date_part('epoch', pg_postmaster_start_time());
  if (_last.incarnation = _next.incarnation) is not true then
    _last := (null, null, array(select generate_series(-100, staged_lane())),
      array_fill(0, array[101 + staged_lane()]), 0, 0);
  end if;

  with unseen (first, last) as (
    select xid, xid from pg_snapshot_xip(_last.seen) xid where pg_visible_in_snapshot(xid, pg_current_snapshot())
    union all
    select pg_snapshot_xmax(_last.seen), '9223372036854775807'
  ), candidate (lane, pos) as (
    select known.lane,
      (select pos from run where queue = _queue and lane = known.lane and pos >= known.floor order by pos limit 1)
    from unnest(_last.lanes, _last.floors) known (lane, floor)
    union all
    select written.*
    from unseen,
      lateral (select lane, pos from run where queue = _queue and xid between first and last offset 0) written
  )
  select pg_current_snapshot(), array_agg(lane order by lane), array_agg(pos order by lane), _now, (
    select expires_at from lease
    where queue = _queue and expires_at between least(_last.overdue_from, _last.made_at - 100) and _now
    order by expires_at limit 1
  )
  into _next.seen, _next.lanes, _next.floors, _next.made_at, _next.overdue_from
  from (select lane, min(pos) as pos from candidate group by lane having min(pos) is not null) head;

  -- Only now: a transaction's own id must come after the snapshot for its rows to count as unseen.
  if _next.incarnation is null and not exists (select from incarnation where token > 0) then
    insert into incarnation values (1 + random() * 1e15);
  end if;
  return _next;
end $$;

create function floor_of(_bookmark bookmark, _lane integer) returns bigint language sql immutable as $$
  select _bookmark.floors[array_position(_bookmark.lanes, _lane)]
$$;
