-- Lets entries in under the queue's lock, in order. One with no key goes straight through.
-- Gives [entry, status, surviving id] for each that met another of its unique key, or null if none did.
create function admit(_queue text, _requests member[]) returns jsonb language plpgsql as $$
declare
  _turns bigint := nextval('block');
  _free item[];
  _duplicates member[];
begin
  with request as (
    select *, key is not null and (rule <> 'group' or not (item).delayed) as joins
    from unnest(_requests) with ordinality
  ), judged as materialized (
    select entry, key, rule, item, ordinality, case when joins then _turns + ordinality end as turn,
      joins and (
        row_number() over (partition by key, joins order by ordinality) > 1
        or (select row_id from last_member(_queue, request.key)) is not null
      ) as follows
    from request
  ), stored as (
    insert into member
    select entry, turn, _queue, key, rule, case when follows then 'parked' else 'free' end, item
    from judged
    where key is not null and not (follows and (item).kind = 'u')
  )
  select
    array(select item from judged where not follows order by ordinality),
    array(
      select (entry, turn, _queue, key, rule, 'parked', item)::member
      from judged where follows and (item).kind = 'u' order by ordinality
    )
  into _free, _duplicates;

  perform enqueue(_queue, _free);
  return case when cardinality(_duplicates) > 0 then merge_duplicates(_queue, _duplicates) end;
end $$;

create function merge_result(_new member, _id text) returns jsonb language sql stable as $$
  select jsonb_build_array(_new.entry, case _new.rule when 'keep' then 'existing' else 'replaced' end, _id)
$$;

-- Applies each record to the entry that already has its unique key.
create function merge_duplicates(_queue text, _duplicates member[]) returns jsonb language plpgsql as $$
declare
  _new member;
  _old record;
  _id text;
  _was item;
  _item item;
  _spent bigint[];
  _results jsonb[];
begin
  foreach _new in array _duplicates loop
    select row_id, entry, state into strict _old from last_member(_queue, _new.key);
    if _new.rule = 'replace' and _old.state = 'held' then
      insert into member select _new.*;
      continue;
    end if;

    _id := left(record_of(_old.entry), 36);
    _spent := _spent || _new.entry;
    _results := _results || merge_result(_new, _id);
    continue when _new.rule = 'keep';

    _spent := _spent || _old.entry;
    _item := _new.item;
    _item.entry := copy_record(_queue, _new.entry, _id);
    update member set entry = _item.entry, item = _item where ctid = _old.row_id;
    continue when _old.state = 'parked';

    _was := withdraw(_queue, _old.entry);
    if not _was.delayed and _was.priority = _item.priority then _item.place := _was.place; end if;
    perform enqueue(_queue, array[_item]);
  end loop;
  perform discard(_spent);
  return to_jsonb(_results);
end $$;
