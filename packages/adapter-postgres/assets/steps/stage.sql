-- Stores keyed entries from inside an application's transaction, which must lock nothing that a consumer needs.
-- Whoever next holds the queue's lock admits them, once committed. The results are those of admit(), as a forecast.
create function stage(_queue text, _requests member[]) returns jsonb language plpgsql as $$
declare
  _new member;
  _item item;
  _old bigint;
  _id text;
  _items item[];
  _plain item[];
  _spent bigint[];
  _results jsonb[];
begin
  foreach _new in array _requests loop
    _item := _new.item;
    if _item.kind = 'p' then
      _plain := _plain || _item;
      continue;
    end if;

    if _item.kind = 'u' then
      select entry into _old from member
      where queue = _queue and key = _new.key and (state <> 'held' or _new.rule = 'keep')
      order by turn desc limit 1;
      _id := case when found then left(record_of(_old), 36) end;
      if _id is not null then
        -- It takes the survivor's id, so that the id reported is right even if the other has gone by the commit.
        _item.entry := copy_record(_queue, _new.entry, _id);
        _spent := _spent || _new.entry;
        _results := _results || merge_result(_new, _id);
      end if;
    end if;
    insert into member values (_item.entry, null, _queue, _new.key, _new.rule, 'staged', _item);
    _items := _items || _item;
  end loop;
  perform discard(_spent), enqueue(_queue, _plain), enqueue(_queue, _items, true);
  return to_jsonb(_results);
end $$;

-- NOTIFY holds one lock for the whole server until its commit is flushed. So it is left to the commit itself, and
-- skipped if another commit is sending it for the same queue. Listeners look again a moment later to cover those.
create function ring() returns trigger language plpgsql as $$
declare
  _scope bytea;
begin
  if pg_try_advisory_xact_lock(hashtextextended('ackord doorbell ' || tg_relid || new.queue, 0)) then
    _scope := convert_to(tg_table_schema || '/' || split_part(new.queue, '/', 1), 'UTF8');
    perform pg_notify('ackord_' || left(encode(sha256(_scope), 'hex'), 32), 'commit ' || new.queue);
  end if;
  return null;
end $$;

create constraint trigger ring after insert on doorbell deferrable initially deferred
for each row execute function ring();

create function wake_at_commit(_queue text) returns void language plpgsql as $$
declare
  _row tid;
begin
  insert into doorbell values (_queue) returning ctid into _row;
  delete from doorbell where ctid = _row;
end $$;
