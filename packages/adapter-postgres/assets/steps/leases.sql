-- The entries of a lease whose time has run out.
create function overdue(_lease lease, _now bigint) returns varbit language sql immutable as $$
  select case
    when _lease.kept_until <= _now then _lease.held
    when _lease.expires_at <= _now then _lease.held & ~_lease.kept
    else _lease.held & ~_lease.held
  end
$$;

create function set_bits(_bits varbit) returns integer[] language sql immutable as $$
  select array(select n from generate_series(1, length(_bits)) n where get_bit(_bits, n - 1) = 1)
$$;

-- The entries of a lease at `_indexes - _before`, each with its position in `_indexes`. Any out of range is left out.
create function lease_items(_lease lease, _indexes integer[], _before integer default 0, _lapsed integer default 0)
returns table (n bigint, item item) language plpgsql stable as $$
declare
  -- Copies, which are read from the TOAST table once.
  _entries bigint[] := _lease.entries;
  _dues bigint[] := _lease.dues;
  _starts integer[] := _lease.starts || '{}'::integer[];
  _firsts item[] := _lease.firsts;
begin
  return query
  select nth, (
    _entries[i], (head).kind, (head).priority, _dues[i], (head).timed, (head).size, (head).delayed,
    (head).place + i - _starts[r], (head).lapses + _lapsed
  )::item
  from (
    select nth, i, r, _firsts[r] as head
    from (
      select nth, given - _before as i, (select width_bucket(given - _before, (select _starts))) as r
      from unnest(_indexes) with ordinality as asked (given, nth)
      where given - _before between 1 and cardinality(_entries)
      offset 0
    ) located
    offset 0
  ) with_head;
end $$;

-- Every held entry of a queue, and whether its time has run out.
create function held_items(_queue text, _now bigint)
returns table (item item, is_overdue boolean) language sql stable as $$
  select item, is_overdue
  from lease l,
    lateral (values (overdue(l, _now), true), (held & ~overdue(l, _now), false)) part (bits, is_overdue),
    lease_items(l, set_bits(bits))
  where queue = _queue and expires_at > 0 and bit_count(bits) > 0
$$;

-- Takes back the entries of leases that ran out. One that is being settled or renewed just now is left.
create function lapse(_queue text, _now bigint, _from bigint) returns void language plpgsql as $$
declare
  _lease lease;
  _lapsed varbit;
begin
  for _lease in
    select * from lease where queue = _queue and expires_at between _from and _now for update skip locked
  loop
    _lapsed := overdue(_lease, _now);
    perform give_back(_queue, _now, array(select item from lease_items(_lease, set_bits(_lapsed), 0, 1)));
    if _lapsed = _lease.held then
      delete from lease where claim = _lease.claim;
    else
      update lease set held = held & ~_lapsed, expires_at = kept_until where claim = _lease.claim;
    end if;
  end loop;
end $$;
