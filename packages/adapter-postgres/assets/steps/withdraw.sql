-- The run that has an entry. It is nearly always the first that this looks at.
create function run_of(_queue text, _entry bigint) returns table (row_id tid, run run) language sql stable as $$
  select ctid, r from run r where queue = _queue and low <= _entry and _entry = any (entries) order by low desc limit 1
$$;

-- Takes one entry out of its run. The entries on either side keep their places.
create function withdraw(_queue text, _entry bigint) returns item language plpgsql as $$
declare
  _run run;
  _n integer;
  _row tid := (select row_id from run_of(_queue, _entry));
begin
  perform untally(_queue, array[_row]);
  delete from run where ctid = _row returning * into strict _run;
  _n := array_position(_run.entries, _entry);
  if cardinality(_run.entries) > 1 then
    insert into run (queue, lane, pos, low, priority, size, lapses, kind, timed, entries, dues)
    select _queue, _run.lane, case when _run.lane = delayed_lane() then _run.dues[first] else _run.pos + first - 1 end,
      (select min(entry) from unnest(_run.entries[first:last]) entry),
      _run.priority, _run.size, _run.lapses, _run.kind, _run.timed, _run.entries[first:last], _run.dues[first:last]
    from (values (1, _n - 1), (_n + 1, cardinality(_run.entries))) side (first, last)
    where first <= last;
  end if;
  return (select item from run_items(_run) offset _n - 1 limit 1);
end $$;

-- Takes whole runs from the front of a lane, up to `_until` and about `_most` entries. Delayed runs overlap, so
-- `horizon` says where the first that was left begins, as [pos, low]: only entries before it are surely first.
create function take_runs(
  _queue text, _lane integer, _from bigint, _until bigint, _most integer, out items item[], out horizon bigint[]
) language plpgsql as $$
declare
  _run record;
  _rows tid[];
  _count integer := 0;
begin
  for _run in
    select ctid, pos, low, cardinality(entries) as count from run
    where queue = _queue and lane = _lane and pos between _from and _until
    order by pos, low
  loop
    if _count >= _most then
      horizon := array[_run.pos, _run.low];
      exit;
    end if;
    _rows := _rows || _run.ctid;
    _count := _count + _run.count;
  end loop;
  if _count = 0 then return; end if;

  perform untally(_queue, _rows);
  with taken as (delete from run r where ctid = any (_rows) returning r)
  select array_agg(item) into items from taken, run_items(taken.r);
end $$;
