-- Version 1 of the stored format. docs/postgres.md describes it.
--
-- `queue` is always '<namespace>/<name>', and times are epoch milliseconds by the server's clock.
-- An index that starts with `queue` is partial on its own next column, so that the planner cannot pick it for a query
-- which another index serves, whatever the statistics say.

create table schema_version (version integer primary key);
insert into schema_version values (1);

-- Each value starts a block of numbers, for the entries of one batch or for their places in line.
create sequence block start 1048576 increment 1048576;

-- Up to 32 records that were sent together. Written once, and deleted when the last is spent.
-- Entry number n is element n % 32 + 1 of pack n / 32.
create table pack (
  id bigint primary key,
  -- The length of `records`, which a large record would make slow to read.
  count integer not null,
  queue text collate "C" not null,
  -- The first 12 characters of every id in the pack, which span 16 ms.
  stamp text collate "C" not null,
  records text[] not null
) with (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);
-- Statistics on an array are slow to gather, and these would copy messages into the catalog.
alter table pack alter records set storage external, alter records set statistics 0;
create index pack_by_stamp on pack (stamp, queue);

-- The spent records of a pack that still has live ones, a bit for each.
create table spent (
  pack bigint primary key,
  slots bigint not null
) with (fillfactor = 50);

-- One entry on its way between tables.
create type item as (
  entry bigint,
  -- p: plain. g: in a group. u: has a unique key.
  kind "char",
  priority integer,
  due bigint,
  -- Whether `due` says more than when it was sent.
  timed boolean,
  size integer,
  delayed boolean,
  -- Its place among the ready entries. Null puts it at the back.
  place bigint,
  lapses integer
);

-- Up to 100 like entries that wait together.
create table run (
  -- Ready or staged: the place of the first entry, and the others follow it. Delayed: the earliest due time.
  pos bigint not null,
  -- No entry of the run has a lower number.
  low bigint not null,
  xid xid8 not null default pg_current_xact_id(),
  -- Minus the priority if ready; otherwise delayed_lane() or staged_lane().
  lane integer not null,
  priority integer not null,
  -- The mean size of a record.
  size integer not null,
  lapses integer not null,
  kind "char" not null,
  timed boolean not null,
  queue text collate "C" not null,
  entries bigint[] not null,
  dues bigint[] not null
) with (autovacuum_vacuum_scale_factor = 0.05);
alter table run replica identity full, alter entries set statistics 0, alter dues set statistics 0;
create index run_in_order on run (queue, lane, pos, low) where lane is not null;
create index run_by_writer on run (queue, xid) where xid is not null;
create index run_by_entry on run (queue, low) where low is not null;

-- The entries left in a queue's runs whose `xid` is up to `last`, and after the tally before. Only a long backlog has any.
create table tally (
  queue text collate "C",
  last xid8,
  server_start timestamptz not null,
  ready bigint not null,
  delayed bigint not null,
  primary key (queue, last)
) with (fillfactor = 50);

-- What one claim took.
create table lease (
  claim uuid primary key,
  -- When the entries in `held` but not in `kept` lapse. The others last until `kept_until`.
  expires_at bigint not null,
  kept_until bigint not null,
  queue text collate "C" not null,
  -- A bit for each entry: not yet settled, and named by the last renewal.
  held varbit not null,
  kept varbit not null,
  entries bigint[] not null,
  dues bigint[] not null,
  -- For each run that it took from: where that starts in `entries`, and its first entry.
  starts integer[] not null,
  firsts item[] not null
) with (fillfactor = 50);
alter table lease
  alter entries set storage external, alter dues set storage external,
  alter starts set storage external, alter firsts set storage external,
  alter entries set statistics 0, alter dues set statistics 0,
  alter starts set statistics 0, alter firsts set statistics 0;
create index lease_by_expiry on lease (queue, expires_at) where expires_at is not null;

-- An entry with a group or a unique key. Apart from staging, it changes only under the queue's lock.
create table member (
  entry bigint not null,
  -- Its order within the key. Null until it joins.
  turn bigint,
  queue text collate "C" not null,
  -- 'g' and the group, or 'u' and the unique key.
  key text collate "C" not null,
  -- group, place (a group, joined though delayed), keep or replace.
  rule text not null,
  -- staged: sent in a transaction, and not yet admitted. parked: behind another of its key, and in no run.
  -- held: a claimed unique entry. free: any other, which is in a run or a lease.
  state text not null,
  item item not null
) with (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.05);
alter table member replica identity full;
create unique index member_by_entry on member (queue, entry) where entry is not null;
create index member_by_key on member (queue, key, turn) where key is not null;

-- Each sender's last batch. The sequence is in the key so that no lookup passes over old versions of the row.
create table send_log (
  sender uuid,
  sequence bigint,
  sent_at bigint not null,
  results text,
  primary key (sender, sequence)
);

create table registry (
  scope text collate "C",
  key text collate "C",
  value text not null,
  primary key (scope, key)
) with (fillfactor = 50);

-- Always empty. An insert asks for a wake-up when its transaction commits.
create unlogged table doorbell (queue text not null);

-- Emptied by a crash or a failover, either of which can undo commits that a bookmark has seen.
create unlogged table incarnation (token bigint primary key);

-- Where each lane of a queue began, as of one snapshot. See heads().
create type bookmark as (
  incarnation text,
  seen pg_snapshot,
  lanes integer[],
  floors bigint[],
  -- The earliest expiry that had passed, if any, and the time.
  overdue_from bigint,
  made_at bigint
);
