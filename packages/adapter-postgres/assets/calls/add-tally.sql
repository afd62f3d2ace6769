-- Counts the next 2,000 or so runs that no tally covers, if their transactions have all ended, so that no run can be
-- added among them. Gives JSON: whether to call again.
create function add_tally(_queue text) returns text language plpgsql as $$
declare
  _after xid8 := (select * from tallied_until(_queue));
  _first xid8;
  _last xid8;
begin
  -- Deleted rows are passed over before the lock is taken.
  select min(xid), max(xid) into _first, _last
  from (
    select xid from run where queue = _queue and xid > _after and xid < pg_snapshot_xmin(pg_current_snapshot())
    order by xid limit 2000
  ) untallied
  having count(*) = 2000;
  if not found then return false; end if;

  perform lock_queue(_queue);
  if _after <> (select * from tallied_until(_queue)) then return true; end if;
  if _after = '0' then delete from tally where queue = _queue; end if;
  insert into tally
  select _queue, _last, pg_postmaster_start_time(),
    coalesce(sum(cardinality(entries)) filter (where lane <= 100), 0),
    coalesce(sum(cardinality(entries)) filter (where lane = delayed_lane()), 0)
  from run where queue = _queue and xid between _first and _last
  having bool_or(lane <= delayed_lane());
  return found;
end $$;
