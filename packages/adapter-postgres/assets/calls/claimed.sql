-- Records, a row for each pack or, if `_apart`, for each one: their indexes in `_entries`, from 0, and the records with
-- chr(30) between. Neighbours in the pack that are neighbours in the list, as is usual, are one slice: 'first+count'.
create function records_of(_entries bigint[], _apart boolean) returns table (indexes text, records text)
language sql stable as $$
  select case
    when is_slice then first_index || '+' || cardinality(wanted.indexes)
    else array_to_string(wanted.indexes, ',')
  end, (
    select case
      when count = 1 then pack.records[1]
      when is_slice
      then array_to_string(pack.records[first_slot:first_slot + cardinality(wanted.indexes) - 1], chr(30), '')
      else array_to_string(array(select pack.records[_entries[unnest(wanted.indexes) + 1] % 32 + 1]), chr(30), '')
    end
    from pack where id = wanted.id
  )
  from (
    select entry >> 5 as id, array_agg(n) as indexes, min(n) as first_index, min(entry) % 32 + 1 as first_slot,
      min(entry - n) = max(entry - n) and max(n) - min(n) + 1 = count(*) as is_slice
    from (select unnest(_entries) as entry, generate_series(0, cardinality(_entries) - 1) as n) each_entry
    group by 1, case when _apart then n end
  ) wanted
$$;

-- The records of a claim. None if its lease has been taken back.
create function claimed(_claim uuid, _apart boolean)
returns table (indexes text, records text) language plpgsql stable as $$
declare
  _entries bigint[] := (select entries from lease where claim = _claim);
begin
  if _entries is not null then return query select * from records_of(_entries, _apart); end if;
end $$;
