-- Extends the entries named, as for settle(). The others of those claims keep their old deadline.
-- Gives JSON: the bits that each claim holds.
create function renew(_queue text, _claims uuid[], _asked varbit[], _lease bigint) returns text language plpgsql as $$
declare
  _until bigint := begin_call() + _lease;
  _bits varbit;
  _held varbit[];
begin
  for i in 1 .. cardinality(_claims) loop
    update lease set
      kept = _asked[i],
      kept_until = _until,
      expires_at = case
        when bit_count(held & ~_asked[i]) = 0 then _until
        when bit_count(held & ~_asked[i] & ~kept) = 0 then least(kept_until, _until)
        else least(expires_at, _until)
      end
    where claim = _claims[i] and queue = _queue
    returning held into _bits;
    _held[i] := _bits;
  end loop;
  return to_json(_held);
end $$;
