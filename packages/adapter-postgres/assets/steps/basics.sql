create function delayed_lane() returns integer language sql immutable as 'select 101';
create function staged_lane() returns integer language sql immutable as 'select 102';

create function now_ms() returns bigint language sql as $$
  select floor(date_part('epoch', clock_timestamp()) * 1000)::bigint
$$;

-- Starts a call and gives the time. Each statement of a call must see what committed before it; on this error the
-- adapter asks for that level from then on.
create function begin_call() returns bigint language plpgsql as $$
begin
  if current_setting('transaction_isolation') <> 'read committed' then
    raise 'Ackord needs READ COMMITTED for this call' using errcode = 'AK001';
  end if;
  return now_ms();
end $$;

-- Starts a call that takes entries out of runs or changes members, and gives the time. Nothing that holds this lock
-- waits for a client, and an application's transaction never takes it.
create function lock_queue(_queue text) returns bigint language plpgsql as $$
begin
  perform pg_advisory_xact_lock(hashtextextended('ackord queue ' || _queue, 0));
  return begin_call();
end $$;

-- The same entry with a new time, at the back of the line.
create function retimed(_item item, _due bigint, _timed boolean, _now bigint) returns item language sql immutable as $$
  select (_item.entry, _item.kind, _item.priority, _due, _timed, _item.size, _due > _now, null, _item.lapses)::item
$$;

create function run_items(_run run) returns table (nth bigint, item item) language sql immutable as $$
  select n, (
    entry, _run.kind, _run.priority, due, _run.timed, _run.size, _run.lane = delayed_lane(),
    case when _run.lane <> delayed_lane() then _run.pos + n - 1 end, _run.lapses
  )::item
  from unnest(_run.entries, _run.dues) with ordinality as each_entry (entry, due, n)
$$;

create type addressed_member as (
  row_id tid, entry bigint, turn bigint, queue text collate "C", key text collate "C", rule text, state text, item item
);

-- The LIMIT, here and in other lateral lookups, keeps the planner to one index probe for each outer row.
create function member_of(_queue text, _entry bigint) returns setof addressed_member language sql stable as $$
  select ctid, * from member where queue = _queue and entry = _entry limit 1
$$;

-- The one that joined a key next after `_turn`.
create function member_after(_queue text, _key text, _turn bigint)
returns setof addressed_member language sql stable as $$
  select ctid, * from member where queue = _queue and key = _key and turn > _turn order by turn limit 1
$$;

-- The one that joined a key last. Of a unique key, that is the waiting one if there is one.
create function last_member(_queue text, _key text) returns setof addressed_member language sql stable as $$
  select ctid, * from member where queue = _queue and key = _key and turn > 0 order by turn desc limit 1
$$;
