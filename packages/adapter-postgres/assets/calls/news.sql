-- Stands in for LISTEN behind a pooler. Gives JSON: [this snapshot, the queues with a run that `_seen` did not see].
create function news(_queues text[], _seen pg_snapshot) returns text language plpgsql stable as $$
begin
  return json_build_array(pg_current_snapshot()::text, array(
    select name from unnest(_queues) name
    where _seen is null
      or pg_snapshot_xmax(_seen) > pg_snapshot_xmax(pg_current_snapshot())
      or (select true from run where queue = name collate "C" and xid >= pg_snapshot_xmax(_seen) limit 1)
      or (
        select true
        from pg_snapshot_xip(_seen) writer,
          lateral (select from run where queue = name collate "C" and xid = writer limit 1) r
        limit 1
      )
  ));
end $$;
