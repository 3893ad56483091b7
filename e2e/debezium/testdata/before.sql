-- The source as the snapshot finds it.
CREATE EXTENSION hstore;
CREATE TYPE mood AS ENUM ('sad', 'glad');

CREATE TABLE kinds (
  id bigint PRIMARY KEY,
  flag boolean, small smallint, medium integer DEFAULT 7, large bigint, single real, twice double precision,
  price numeric(12, 3), widest numeric(38, 10), free numeric, cash money,
  letters char(4), short varchar(20), words text, raw bytea, one_bit bit(1), bits bit(12),
  day date, clock time, clock_ms time(3), clock_tz timetz, at timestamp, at_ms timestamp(3), at_tz timestamptz, span interval,
  uid uuid, doc json, docb jsonb, markup xml, feeling mood, address inet, stretch int4range, pairs hstore, spot point,
  ints integer[], texts text[], prices numeric(6, 2)[], days date[], ats timestamp[], uids uuid[]
);

INSERT INTO kinds VALUES (
  1, true, 32767, 2147483647, 9223372036854775807, 1.1, 0.1,
  123456789.125, 1234567890123456789012345678.0123456789, 0.125, 12.34,
  'ab', 'süß', E'two\nlines "é" 🧊', '\x00ff10', B'1', B'101000000011',
  '2026-03-31', '23:59:59.999999', '01:02:03.004', '14:30:00.5+02', '2026-03-31 14:30:00.123456', '2026-03-31 14:30:00.123',
  '2026-03-31 14:30:00.123456+02', '3 days 04:05:06.789',
  'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a":  [1, null]}', '{"b": 1.50}', '<a>b</a>', 'glad', '192.0.2.0/24', '[1,5)', 'a=>1, b=>NULL', '(1.5,-2)',
  '{1,NULL,3}', '{x,NULL,""}', '{1.5,-0.01}', '{2026-01-01}', '{"2026-03-31 14:30:00.000001"}', '{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'
), (
  2, false, -32768, -2147483648, -9223372036854775808, 'NaN', '-Infinity',
  -1.28, -0.0000000001, 7, -0.01,
  '', '', '', '', B'0', B'000000000000',
  '0001-01-01', '00:00:00', '00:00:00', '00:00:00+00', '1969-12-31 23:59:59.999999', '1900-01-01 00:00:00.001',
  '9999-12-31 23:59:59.999999+00', '-00:00:01',
  '00000000-0000-0000-0000-000000000000', 'null', '[]', '<a/>', 'sad', '::1', 'empty', '', '(0,0)',
  '{}', '{}', '{}', '{}', '{}', '{}'
);
INSERT INTO kinds (id, medium) VALUES (3, NULL);
INSERT INTO kinds (id, day, at, at_ms, at_tz) VALUES
  (4, 'infinity', 'infinity', 'infinity', 'infinity'), (5, '-infinity', '-infinity', '-infinity', '-infinity');

-- Values that are stored apart from their rows, and that an update of v therefore leaves out of the log.
CREATE TABLE large (
  id integer PRIMARY KEY, v integer NOT NULL,
  words text NOT NULL, raw bytea, docb jsonb, pairs hstore, texts text[], raws bytea[], ints integer[], longs bigint[], days date[], uids uuid[]
);
CREATE VIEW noise AS SELECT
  string_agg(h, '') AS words, decode(string_agg(h, ''), 'hex') AS raw, jsonb_agg(h) AS docb, hstore(array_agg(h), array_agg(h)) AS pairs,
  array_agg(h) AS texts, array_agg(decode(h, 'hex')) AS raws, array_agg(hashtext(h)) AS ints, array_agg(hashtextextended(h, 1)) AS longs,
  array_agg(date '2000-01-01' + hashtext(h) % 500000) AS days, array_agg(h::uuid) AS uids
FROM (SELECT md5(n::text) AS h FROM generate_series(1, 640) n) hashes;
INSERT INTO large SELECT 1, 0, * FROM noise;

-- Debezium has no placeholder for an array of doubles, so only a table that logs whole rows keeps a large one.
CREATE TABLE whole (region text, id integer, v integer, words text, reals double precision[], PRIMARY KEY (region, id));
ALTER TABLE whole REPLICA IDENTITY FULL;
INSERT INTO whole SELECT 'north', 1, 0, words, ints FROM noise;

CREATE TABLE moved (id integer PRIMARY KEY, words text);
INSERT INTO moved SELECT 1, words FROM noise;

CREATE TABLE emptied (id integer PRIMARY KEY);
INSERT INTO emptied VALUES (1);

CREATE TABLE marks (mark integer PRIMARY KEY);
INSERT INTO marks VALUES (1);
