-- The functions that are called from outside carry their own settings, and the steps that they call inherit them.
-- So a connection keeps no state, and every plan is the indexed one, made once, whether or not ANALYZE has run.
-- A batch stays in memory. The lock timeout keeps calls that their clients gave up on from piling up on the server.
do $$
declare
  _function regprocedure;
begin
  for _function in
    select oid from pg_proc
    where pronamespace = (select oid from pg_namespace where nspname = current_schema()) and proname in (
      'send', 'send_alike', 'send_mixed', 'claim', 'claimed', 'settle', 'finish', 'renew', 'stats', 'purge', 'queues',
      'news', 'get', 'list', 'cancel', 'reschedule', 'registry_read', 'registry_list', 'registry_swap', 'add_tally',
      'unclaim'
    )
  loop
    execute format(
      'alter function %s set search_path = %I, pg_temp set plan_cache_mode = force_generic_plan set jit = off
       set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
       set enable_memoize = off set work_mem = 65536 set lock_timeout = 10000',
      _function, current_schema()
    );
  end loop;
end $$;
