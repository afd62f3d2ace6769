-- Each of these gives up to `_max` entries in one state whose `mark` comes after `_after`. An entry's mark does not
-- change while it stays in that state.

-- Plain entries by [lane, place], held or not; then keyed ones, which move between runs and parking, by number.
create function ready_page(_queue text, _now bigint, _after bigint[], _max integer)
returns table (mark bigint[], item item)
language sql stable as $$
  with holds as materialized (select * from held_items(_queue, _now))
  (
    select array[lane, (item).place], item
    from (
      -- A run that has later places may start a little before the mark.
      select r, lane from run r
      where queue = _queue and (lane, pos) > (_after[1]::integer, _after[2] - 100) and lane <= 100 and kind = 'p'
        and array[lane, pos + cardinality(entries) - 1] > _after
      order by lane, pos limit _max
    ) runs, run_items(r)
    where array[lane, (item).place] > _after
    limit _max
  )
  union all
  select array[-(item).priority, coalesce((item).place, (item).entry)], item from holds
  where is_overdue and (item).kind = 'p' and array[-(item).priority, coalesce((item).place, (item).entry)] > _after
  union all
  (
    select array[101, entry], item from member
    where queue = _queue and entry > case when _after[1] = 101 then _after[2] else 0 end
      and state <> 'staged' and (item).due <= _now
      and entry not in (select (item).entry from holds where not is_overdue)
    order by entry limit _max
  )
  order by 1 limit _max
$$;

-- By [due time, number].
create function delayed_page(_queue text, _now bigint, _after bigint[], _max integer)
returns table (mark bigint[], item item)
language sql stable as $$
  with bound as materialized (
    -- Runs overlap, but `_max` of them start between the mark and this.
    select coalesce(max(pos) filter (where n = _max), 9223372036854775807) as pos, max(first) as first
    from (
      select pos, entries[1] as first, row_number() over (order by pos, low) as n from run
      where queue = _queue and lane = delayed_lane() and pos >= _after[1] and pos > _now
        and array[pos, entries[1]] > _after
      order by pos, low limit _max
    ) later
  )
  select array[(item).due, (item).entry], item
  from (
    select item from run r, run_items(r)
    where queue = _queue and lane = delayed_lane()
      and (pos, low) <= ((select pos from bound), coalesce((select first from bound), 0))
      and array[dues[cardinality(dues)], entries[cardinality(entries)]] > _after
    union all
    select item from member where queue = _queue and entry > 0 and state = 'parked'
  ) waiting
  where (item).due > _now and array[(item).due, (item).entry] > _after
  order by (item).due, (item).entry limit _max
$$;

create function active_page(_queue text, _now bigint, _after bigint[], _max integer)
returns table (mark bigint[], item item)
language sql stable as $$
  select array[0, (item).entry], item from held_items(_queue, _now)
  where not is_overdue and array[0, (item).entry] > _after
  order by (item).entry limit _max
$$;

-- One page. `next` is null for the entry that ends the listing.
create function list(_queue text, _state text, _after bigint[], _max integer, _max_bytes bigint)
returns table (state text, due text, record text, next text) language plpgsql as $$
declare
  _now bigint := now_ms();
begin
  perform catch_up(_queue, _state = 'ready');
  _after := coalesce(_after, '{-101,0}');
  return query
  with page as (
    select * from ready_page(_queue, _now, _after, _max + 1) where _state = 'ready'
    union all
    select * from delayed_page(_queue, _now, _after, _max + 1) where _state = 'delayed'
    union all
    select * from active_page(_queue, _now, _after, _max + 1) where _state = 'active'
  ), counted as (
    select *, row_number() over earlier as n, sum((item).size) over earlier - (item).size as bytes_before,
      lead(true) over earlier as has_more
    from page window earlier as (order by mark)
  )
  select _state, case when (item).timed then (item).due::text end,
    (select records[(item).entry % 32 + 1] from pack where id = (item).entry / 32),
    case when has_more then array_to_string(mark, ',') end
  from counted where n <= _max and (n = 1 or bytes_before < _max_bytes) order by n;
end $$;
