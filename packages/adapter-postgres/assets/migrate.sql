-- Creates Ackord's schema, all or nothing. Running it again, or from many sessions at once, is harmless.
do $migrate$
declare
  _schema constant text := '{{schema}}';
  _search_path text := current_setting('search_path');
  _check_bodies text := current_setting('check_function_bodies');
  _version integer;
begin
  perform pg_advisory_xact_lock(hashtextextended('ackord migrate ' || _schema, 0));
  if exists (select from pg_tables where schemaname = _schema and tablename = 'schema_version') then
    execute format('select max(version) from %I.schema_version', _schema) into _version;
    if _version = {{version}} then return; end if;
    raise 'Schema "%" has version %, and this release of Ackord knows version {{version}}', _schema, _version;
  end if;
  if not exists (select from pg_namespace where nspname = _schema) then
    execute format('create schema %I', _schema);
  end if;

  perform set_config('search_path', format('%I, pg_temp', _schema), true),
    set_config('check_function_bodies', 'off', true);
  execute $objects$
{{objects}}
  $objects$;
  perform set_config('search_path', _search_path, true), set_config('check_function_bodies', _check_bodies, true);
end $migrate$;
