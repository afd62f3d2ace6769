-- Gives JSON: [ready, delayed, active, how long the next ready entry has been due, runs that no tally covers].
create function stats(_queue text) returns text language plpgsql as $$
declare
  _now bigint;
begin
  perform catch_up(_queue, false);
  _now := now_ms();
  return (
    select json_build_array(
      tallied.ready + untallied.ready + delayed.due + parked.due + leased.due,
      tallied.delayed + untallied.delayed - delayed.due + parked.total - parked.due,
      leased.total - leased.due,
      _now - coalesce(
        least(
          (select dues[1] from run where queue = _queue and lane <= 100 order by lane, pos limit 1),
          delayed.since, leased.since
        ),
        parked.since
      ),
      untallied.runs
    )
    from
      (
        select coalesce(sum(ready), 0) as ready, coalesce(sum(delayed), 0) as delayed
        from tally where queue = _queue and server_start = pg_postmaster_start_time()
      ) tallied,
      (
        select count(*) as runs, coalesce(sum(cardinality(entries)) filter (where lane <= 100), 0) as ready,
          coalesce(sum(cardinality(entries)) filter (where lane = delayed_lane()), 0) as delayed
        from run where queue = _queue and xid > (select * from tallied_until(_queue))
      ) untallied,
      (
        select coalesce(sum(width_bucket(_now, dues)), 0) as due, min(pos) as since
        from run where queue = _queue and lane = delayed_lane() and pos <= _now
      ) delayed,
      (
        select count(*) as total, count(*) filter (where (item).due <= _now) as due,
          min((item).due) filter (where (item).due <= _now) as since
        from member where queue = _queue and entry > 0 and state = 'parked'
      ) parked,
      (
        select coalesce(sum(bit_count(held)), 0) as total, coalesce(sum(bit_count(overdue(l, _now))), 0) as due,
          min(least(_now, dues[position(b'1' in overdue(l, _now))]))
            filter (where bit_count(overdue(l, _now)) > 0) as since
        from lease l where queue = _queue and expires_at > 0
      ) leased
  );
end $$;
