-- Takes the earliest delayed entries before their time, passing over those that wait for another of their group.
create function take_delayed(_queue text, _max integer, _max_bytes bigint, _may_give_up boolean) returns item[]
language plpgsql as $$
declare
  _most integer := _max;
  _runs record;
  _taken item[];
  _left item[];
begin
  loop
    _runs := take_runs(_queue, delayed_lane(), 0, 9223372036854775807, _most);
    with judged as materialized (
      select item,
        (_runs.horizon is null or array[(item).due, (item).entry] < _runs.horizon)
        and ((item).kind <> 'g' or (
          select own.turn is not null or (select row_id from last_member(_queue, own.key)) is null
          from member_of(_queue, (given.item).entry) own
        )) as is_free
      from (select unnest(_runs.items) as item) given
    ), counted as materialized (
      select item, row_number() over earlier as n,
        is_free and count(*) over earlier <= _max
        and sum((item).size) over earlier - (item).size < _max_bytes as is_taken
      from judged
      window earlier as (partition by is_free order by (item).due, (item).entry)
    )
    select array(select item from counted where is_taken order by n), array(select item from counted where not is_taken)
    into _taken, _left;
    perform enqueue(_queue, _left);
    exit when cardinality(_taken) > 0 or _runs.horizon is null or _may_give_up;
    _most := _most * 4 + 100;
  end loop;
  return _taken;
end $$;
