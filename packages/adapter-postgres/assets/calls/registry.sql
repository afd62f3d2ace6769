-- Gives JSON: the value of each key, in order.
create function registry_read(_scope text, _keys text[]) returns text language plpgsql stable as $$
begin
  return to_json(array(select (select value from registry where scope = _scope and key = given collate "C")
    from unnest(_keys) given));
end $$;

-- Gives JSON: [key, value] pairs.
create function registry_list(_scope text) returns text language plpgsql stable as $$
begin
  return to_json(array(select json_build_array(key, value) from registry where scope = _scope));
end $$;

-- `_changes` is JSON: [key, expected, value] for each. Gives JSON: whether each was made.
create function registry_swap(_scope text, _changes jsonb) returns text language plpgsql as $$
declare
  _change record;
  _made boolean[] := array_fill(false, array[jsonb_array_length(_changes)]);
begin
  perform begin_call();
  for _change in
    -- In order, so that two calls cannot deadlock.
    select n, (change ->> 0) collate "C" as key, change ->> 1 as expected, change ->> 2 as value
    from jsonb_array_elements(_changes) with ordinality as given (change, n) order by 2
  loop
    if _change.expected is null and _change.value is null then
      perform where not exists (select from registry where scope = _scope and key = _change.key);
    elsif _change.expected is null then
      insert into registry values (_scope, _change.key, _change.value) on conflict do nothing;
    elsif _change.value is null then
      delete from registry where scope = _scope and key = _change.key and value = _change.expected;
    else
      update registry set value = _change.value where scope = _scope and key = _change.key and value = _change.expected;
    end if;
    _made[_change.n] := found;
  end loop;
  return to_json(_made);
end $$;
