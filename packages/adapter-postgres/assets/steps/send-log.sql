-- Notes a batch as sent, unless it or a later one of its sender was sent already.
create function is_repeat(_sender uuid, _sequence bigint) returns boolean language plpgsql as $$
declare
  _now bigint := begin_call();
  _last bigint;
begin
  update send_log set sequence = _sequence, sent_at = _now, results = null
  where sender = _sender and sequence = _sequence - 1;
  if found then return false; end if;

  perform pg_advisory_xact_lock(hashtextextended('ackord sender ' || _sender, 0));
  select sequence into _last from send_log where sender = _sender order by sequence desc limit 1 for update;
  if _last >= _sequence then return true; end if;

  -- Senders are random, so clearing a few neighbours for each newcomer keeps the table small.
  delete from send_log where ctid = any (array(
    select ctid from send_log
    where ctid = any (array(select ctid from send_log where sender > _sender order by sender limit 8))
      and sent_at < _now - 600000
    for update skip locked
  ));
  delete from send_log where sender = _sender and sequence = _last;
  insert into send_log values (_sender, _sequence, _now);
  return false;
end $$;
