-- Where a queue's tallies end. Those from before the server started are void, since a restore renumbers transactions.
create function tallied_until(_queue text) returns setof xid8 language sql stable as $$
  select coalesce((
    select case when server_start = pg_postmaster_start_time() then last end
    from tally where queue = _queue order by last desc limit 1
  ), '0')
$$;

create function reduce_tally(_queue text, _xid xid8, _ready bigint, _delayed bigint) returns void
language plpgsql as $$
declare
  _row tid;
  _left bigint;
begin
  update tally set ready = ready - _ready, delayed = delayed - _delayed
  where ctid = (select ctid from tally where queue = _queue and last >= _xid order by last limit 1)
  returning ctid, ready + delayed into _row, _left;
  if _left <= 0 then delete from tally where ctid = _row; end if;
end $$;

-- Entries leave runs only under the queue's lock, so a statement has one queue, and no tally is being made.
create function untally() returns trigger language plpgsql set search_path from current as $$
declare
  _queue text;
begin
  select queue into _queue from (select queue from gone limit 1) one
  where (select true from tally where tally.queue = one.queue limit 1);
  if not found then return null; end if;

  perform reduce_tally(_queue, last, ready, delayed)
  from (
    select last,
      coalesce(sum(cardinality(entries)) filter (where lane <= 100), 0) as ready,
      coalesce(sum(cardinality(entries)) filter (where lane = delayed_lane()), 0) as delayed
    from gone, lateral (select last from tally where queue = _queue and last >= gone.xid order by last limit 1) its
    group by last
  ) reduction;
  return null;
end $$;

create trigger untally after delete on run referencing old table as gone
for each statement execute function untally();
