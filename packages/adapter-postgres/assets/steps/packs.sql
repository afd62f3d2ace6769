-- The packs of a batch, in which chr(29) separates packs and chr(30) records. A pack of several is never this long.
create function packs_of(_queue text, _base bigint, _packs text) returns setof pack language sql immutable as $$
  select _base / 32 + n - 1, cardinality(records), _queue, stamp, records
  from (
    select n, substr(given, 1, 12) as stamp,
      case when octet_length(given) > 24000 then array[given] else string_to_array(given, chr(30)) end as records
    from string_to_table(_packs, chr(29)) with ordinality as each_pack (given, n)
    offset 0
  ) split
$$;

-- Gives the batch's first entry number.
create function write_packs(_queue text, _packs text) returns bigint language plpgsql as $$
declare
  _base bigint := nextval('block');
begin
  insert into pack select * from packs_of(_queue, _base, _packs);
  return _base;
end $$;

create function record_of(_entry bigint) returns text language plpgsql stable as $$
begin
  return (select records[_entry % 32 + 1] from pack where id = _entry / 32);
end $$;

-- Copies a record under another id, and gives the copy's entry number.
create function copy_record(_queue text, _entry bigint, _id text) returns bigint language plpgsql as $$
begin
  return write_packs(_queue, _id || substr(record_of(_entry), 37));
end $$;

-- Marks records as spent, and deletes each pack that has no other.
create function discard(_entries bigint[]) returns void language plpgsql as $$
declare
  _emptied bigint[];
  _finished bigint[];
begin
  if coalesce(cardinality(_entries), 0) = 0 then return; end if;

  with touched as materialized (
    select id, slots, (select (1::bigint << count) - 1 from pack where pack.id = given.id) as whole
    from (
      select entry >> 5 as id, bit_or(1::bigint << (entry & 31)::integer) as slots
      from (select unnest(_entries) as entry) each_entry
      group by 1
    ) given
  ), marked as (
    -- In order, so that two calls cannot deadlock.
    insert into spent select id, slots from touched where slots <> whole order by id
    on conflict (pack) do update set slots = spent.slots | excluded.slots
    returning pack as id, slots
  )
  select
    array(select id from touched where slots = whole),
    array(select id from marked where bit_count(slots::bit(32)) = (select count from pack where pack.id = marked.id))
  into _emptied, _finished;

  if _finished <> '{}' then
    delete from spent where pack = any (_finished);
    _emptied := _emptied || _finished;
  end if;
  if _emptied <> '{}' then
    delete from pack where id = any (_emptied);
  end if;
end $$;
