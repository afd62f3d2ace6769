-- Releases all that a claim holds. Gives JSON: whether it held anything.
create function unclaim(_queue text, _claim uuid) returns text language plpgsql as $$
declare
  _now bigint := lock_queue(_queue);
  _lease lease;
begin
  delete from lease where claim = _claim and queue = _queue returning * into _lease;
  if not found then return 'false'; end if;
  perform give_back(_queue, _now, array(select item from lease_items(_lease, set_bits(_lease.held))));
  return 'true';
end $$;
