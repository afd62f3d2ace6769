-- Several processes may start at once.
SELECT pg_advisory_xact_lock(hashtext('shop schema'));

CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.merchants (
  id text PRIMARY KEY,
  webhook_url text NOT NULL
);

CREATE TABLE IF NOT EXISTS shop.orders (
  id uuid PRIMARY KEY,
  merchant text NOT NULL REFERENCES shop.merchants,
  cents integer NOT NULL,
  status text NOT NULL DEFAULT 'placed',
  settled_at timestamptz
);

CREATE TABLE IF NOT EXISTS shop.reports (
  day date PRIMARY KEY,
  orders integer NOT NULL,
  cents bigint NOT NULL
);
