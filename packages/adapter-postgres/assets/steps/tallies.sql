-- Where a queue's tallies end. Those from before the server started are void, since a restore renumbers transactions.
create function tallied_until(_queue text) returns setof xid8 language sql stable as $$
  select coalesce((
    select case when server_start = pg_postmaster_start_time() then last end
    from tally where queue = _queue order by last desc limit 1
  ), '0')
$$;

-- Takes runs out of their tallies, before they are deleted or get a new `xid`. That needs the queue's lock.
create function untally(_queue text, _rows tid[]) returns void language plpgsql as $$
declare
  _left record;
begin
  for _left in
    select row_id,
      ready - coalesce(sum(cardinality(entries)) filter (where lane <= 100), 0) as ready,
      delayed - coalesce(sum(cardinality(entries)) filter (where lane = delayed_lane()), 0) as delayed
    from run, lateral (
      select ctid as row_id, ready, delayed from tally where queue = _queue and last >= run.xid order by last limit 1
    ) its_tally
    where run.ctid = any (_rows)
    group by row_id, ready, delayed
  loop
    if _left.ready + _left.delayed > 0 then
      update tally set ready = _left.ready, delayed = _left.delayed where ctid = _left.row_id;
    else
      delete from tally where ctid = _left.row_id;
    end if;
  end loop;
end $$;
