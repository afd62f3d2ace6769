-- Lets in staged entries, and delayed ones that are due, from those positions on; null skips a lane.
-- It does a bounded amount, so that a million falling due hold nobody up, and says whether more is left.
create function let_in(_queue text, _now bigint, _staged_from bigint, _delayed_from bigint) returns boolean
language plpgsql as $$
declare
  _staged record := take_runs(_queue, staged_lane(), _staged_from, 9223372036854775807, 10000);
  _delayed record := take_runs(_queue, delayed_lane(), _delayed_from, _now, 10000);
  _entering item[];
  _waiting item[];
  _keyed boolean;
  _rows tid[];
  _requests member[];
begin
  if _staged.items is null and _delayed.items is null then return false; end if;

  with timed as materialized (
    select item, (item).due as since, (item).entry as arrival,
      (item).due <= _now and (
        _delayed.horizon is null or array[(item).due, (item).entry] < _delayed.horizon
        or row_number() over (order by (item).due, (item).entry) = 1
      ) as enters
    from (select unnest(_delayed.items) as item) delayed
    union all
    -- In the order sent, whatever their due times.
    select item, max(case when (item).timed then 0 else (item).due end) over (order by (item).place), (item).place, true
    from (select unnest(_staged.items) as item) staged
  )
  select
    array(
      select (
        (item).entry, (item).kind, (item).priority, (item).due, (item).timed, (item).size, (item).due > _now,
        (item).place, (item).lapses
      )::item
      from timed where enters order by since, arrival
    ),
    array(select item from timed where not enters),
    exists (select from timed where enters and (item).kind <> 'p')
  into _entering, _waiting, _keyed;

  perform enqueue(_queue, _waiting);
  if _keyed then
    -- Those that have not joined their key yet are admitted anew.
    select array_agg(row_id),
      array_agg(((entering.item).entry, null, _queue, key, rule, null, entering.item)::member order by n)
    into _rows, _requests
    from (select unnest(_entering) as item, generate_series(1, cardinality(_entering)) as n) entering
    left join lateral (select * from member_of(_queue, (entering.item).entry) where turn is null limit 1)
      unjoined on true;
    delete from member where ctid = any (_rows);
    perform admit(_queue, _requests);
  else
    perform enqueue(_queue, _entering);
  end if;
  return _staged.horizon is not null or _delayed.horizon is not null;
end $$;

-- Lets in all that is staged and, if asked, all that is due. With nothing to do it takes no lock.
create function catch_up(_queue text, _due_too boolean) returns void language plpgsql as $$
declare
  _now bigint := now_ms();
begin
  if exists (select from run where queue = _queue and lane = staged_lane())
    or _due_too and exists (select from run where queue = _queue and lane = delayed_lane() and pos <= _now)
  then
    _now := lock_queue(_queue);
    while let_in(_queue, _now, 0, 0) loop end loop;
  end if;
end $$;
