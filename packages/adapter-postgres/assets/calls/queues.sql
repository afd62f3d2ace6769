-- Gives JSON: the queues of a namespace that have entries. A parked entry is always behind one in a run or a lease.
create function queues(_namespace text) returns text language plpgsql stable as $$
declare
  _queue text collate "C" := _namespace || '/';
  _names text[] := '{}';
begin
  loop
    _queue := least(
      (select queue from run where queue > _queue and lane >= -100 order by queue limit 1),
      (select queue from lease where queue > _queue and expires_at > 0 order by queue limit 1)
    );
    exit when starts_with(_queue, _namespace || '/') is not true;
    _names := _names || split_part(_queue, '/', 2);
  end loop;
  return to_json(_names);
end $$;
