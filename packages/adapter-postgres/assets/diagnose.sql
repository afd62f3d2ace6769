select json_build_object(
  'fsync', current_setting('fsync'),
  'fullPageWrites', current_setting('full_page_writes'),
  'synchronousCommit', current_setting('synchronous_commit'),
  'standbys', current_setting('synchronous_standby_names'),
  'autovacuum', current_setting('autovacuum'),
  'readOnly', current_setting('transaction_read_only'),
  'notifyQueueUsed', pg_notification_queue_usage(),
  'snapshots', array(
    select json_build_object('holder', holder, 'seconds', floor(extract(epoch from now() - since)),
      'transactions', behind)
    from (
      select 'session ' || pid, xact_start, greatest(age(backend_xmin), age(backend_xid))
      from pg_stat_activity
      where (datname = current_database() or datname is null or backend_xid is not null) and pid <> pg_backend_pid()
        and coalesce(backend_type, '') <> 'autovacuum worker'
      union all
      select 'prepared transaction ' || gid, prepared, age(transaction) from pg_prepared_xacts
      union all
      select 'replication slot ' || slot_name, null, age(xmin) from pg_replication_slots
    ) holders (holder, since, behind)
    where behind is not null
    order by behind desc limit 20
  )
)::text
