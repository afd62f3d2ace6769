create function require(_holds boolean, _message text) returns void language plpgsql as $$
begin
  if not _holds then
    raise '%', _message using errcode = 'invalid_parameter_value';
  end if;
end $$;

create function to_ms(_interval interval) returns bigint language sql immutable as $$
  select ceil(extract(epoch from _interval) * 1000)::bigint
$$;

-- A group or a unique key as the client stores it.
create function store_key(_key text) returns text language sql immutable as $$
  select case
    when _key collate "C" ~ '^[A-Za-z0-9_.:-]{1,200}$' then _key
    else '#' || encode(sha256(convert_to(_key, 'UTF8')), 'hex')
  end
$$;

-- Sends one message as part of the caller's transaction, from a trigger or from any language, and gives its id.
create function send(
  queue text,
  body jsonb,
  type text default null,
  delay interval default null,
  at timestamptz default null,
  ttl interval default null,
  headers jsonb default null,
  priority integer default null,
  group_key text default null,
  unique_key text default null,
  on_duplicate text default null,
  max_attempts integer default null,
  timeout interval default null,
  namespace text default 'default'
) returns uuid language plpgsql as $$
declare
  _now bigint := now_ms();
  _id text := (lpad(to_hex(_now), 12, '0') || '7' || right(replace(gen_random_uuid()::text, '-', ''), 19))::uuid;
  _queue text := namespace || '/' || queue;
  _delay bigint := nullif(to_ms(delay), 0);
  _at bigint := case when isfinite(at) then ceil(extract(epoch from at) * 1000) end;
  _key text := coalesce('g' || store_key(group_key), 'u' || store_key(unique_key));
  _options jsonb;
  _record text;
  _results jsonb;
begin
  perform
    require(coalesce(queue collate "C" ~ '^[A-Za-z0-9_.:-]{1,80}$' and queue not like '%::%', false),
      'queue must be 1 to 80 letters, digits and "_ - . :", without "::"'),
    require(coalesce(namespace collate "C" ~ '^[A-Za-z0-9_-]{1,40}$', false),
      'namespace must be 1 to 40 letters, digits and "_ -"'),
    require(body is not null, 'body must not be SQL NULL; JSON null is written ''null'''),
    require(length(type) <= 200 and type ~ '^[^/[:cntrl:]]+(/[^/[:cntrl:]]+)*$',
      'type must be 1 to 200 printable characters, with "/" only between its parts'),
    require(delay is null or at is null, 'give delay or at, not both'),
    require(_delay >= 0, 'delay must not be negative'),
    require(greatest(_delay, to_ms(ttl), to_ms(timeout)) <= to_ms('36525 days'),
      'delay, ttl and timeout are limited to 100 years'),
    require(at between '1970-01-01Z' and now() + '36525 days', 'at must be from 1970 to 100 years from now'),
    require(ttl > '0', 'ttl must be positive'),
    require(timeout > '0', 'timeout must be positive'),
    require(max_attempts >= 1, 'max_attempts must be at least 1'),
    require(priority between -100 and 100, 'priority must be from -100 to 100'),
    require(jsonb_typeof(headers) = 'object' and not headers @? 'strict $.* ? (@.type() != "string")',
      'headers must be an object of strings'),
    require(group_key is null or unique_key is null, 'give group_key or unique_key, not both'),
    require(length(coalesce(group_key, unique_key)) between 1 and 1024,
      'group_key and unique_key must be 1 to 1024 characters'),
    require((unique_key is null) = (on_duplicate is null), 'unique_key and on_duplicate go together'),
    require(on_duplicate in ('replace', 'keep'), 'on_duplicate must be ''replace'' or ''keep'''),
    require(not body @? 'strict $.**{100} ? (@.type() == "object" || @.type() == "array")',
      'body is past the limit of 100 levels of nesting'),
    require(not exists (
      select from jsonb_path_query(body, 'strict $.** ? (@ > 9007199254740991 || @ < -9007199254740991)') number
      where case when abs(number::numeric) > 1.797e308 then true
        else number::float8::text::numeric <> number::numeric end
    ), 'body has a number that JavaScript would round; send it as a string');

  _options := jsonb_strip_nulls(jsonb_build_object(
    'headers', headers, 'expiresAt', _now + to_ms(ttl), 'maxAttempts', max_attempts, 'timeout', to_ms(timeout),
    'priority', priority, 'group', group_key,
    'unique', case when unique_key is not null
      then jsonb_build_object('key', unique_key, 'onDuplicate', on_duplicate) end
  ));
  _record := format(
    E'%s[1,%s,%s%s]\t%s', _id, coalesce(to_json(type)::text, 'null'), _now, ',' || nullif(_options, '{}')::text, body
  );
  if octet_length(_record) > 16777216
    and octet_length(body::text) + coalesce(octet_length(headers::text), 0) > 16777216 then
    raise 'the message is past the limit of 16 MiB' using errcode = 'program_limit_exceeded';
  end if;

  if _key is null then
    perform send_alike(_queue, null, null, _record, coalesce(priority, 0), _delay, _at);
    return _id;
  end if;
  _results := send_mixed(
    _queue, null, null, _record, '{0}', array[octet_length(_record)], array[priority], array[_delay], array[_at],
    array[_key], array[coalesce(on_duplicate, 'group')]
  );
  return coalesce(_results -> 0 ->> 2, _id);
end $$;
