-- Puts entries into as few runs as will keep their order.
create function enqueue(_queue text, _items item[], _staged boolean default false) returns void language plpgsql as $$
declare
  _only item;
  _back bigint;
begin
  if coalesce(cardinality(_items), 0) = 0 then return; end if;
  _back := nextval('block');

  if cardinality(_items) = 1 and not _staged then
    _only := _items[1];
    insert into run (queue, lane, pos, low, priority, size, lapses, kind, timed, entries, dues)
    values (
      _queue, case when _only.delayed then delayed_lane() else -_only.priority end,
      case when _only.delayed then _only.due else coalesce(_only.place, _back) end, _only.entry,
      _only.priority, _only.size, _only.lapses, _only.kind, _only.timed, array[_only.entry], array[_only.due]
    );
    return;
  end if;

  with placed as (
    select entry, kind, priority, due, timed, size, lapses,
      case when _staged then staged_lane() when delayed then delayed_lane() else -priority end as lane,
      case
        when delayed and not _staged then due
        else coalesce(place, _back + row_number() over (order by priority, ordinality))
      end as pos,
      -- A large record has a run to itself, so that a run's mean size is never far out.
      case when size > 8000 then entry end as alone
    from unnest(_items) with ordinality
  ), ranked as (
    select *,
      row_number() over (partition by lane, priority, lapses, kind, timed, alone order by pos, entry) - 1 as rank
    from placed
  )
  insert into run (queue, lane, pos, low, priority, size, lapses, kind, timed, entries, dues)
  select _queue, lane, min(pos), min(entry), priority, sum(size) / count(*), lapses, kind, timed,
    array_agg(entry order by rank), array_agg(due order by rank)
  from ranked
  -- Places that follow one another share `pos - rank`.
  group by lane, priority, lapses, kind, timed, alone, rank / 100, case when lane <> delayed_lane() then pos - rank end;
end $$;
