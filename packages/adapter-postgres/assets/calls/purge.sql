-- Deletes every entry that is not held, and gives their number.
create function purge(_queue text) returns text language plpgsql as $$
declare
  _now bigint := lock_queue(_queue);
  _entries bigint[];
begin
  perform catch_up(_queue, false);
  perform lapse(_queue, _now, 0);

  with runs as (
    delete from run where queue = _queue and lane <= delayed_lane() returning entries, kind
  ), parked as (
    delete from member where queue = _queue and entry > 0 and state = 'parked' returning entry
  ), free as (
    delete from member where ctid = any (array(
      select row_id from runs, unnest(entries) given, member_of(_queue, given) where kind <> 'p'
    ))
  )
  select array(select unnest(entries) from runs union all select entry from parked) into _entries;

  delete from tally where queue = _queue;
  perform discard(_entries);
  return cardinality(_entries);
end $$;
