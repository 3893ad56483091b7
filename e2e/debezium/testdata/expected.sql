-- The source's rows, as the manual says that they arrive and as Frazil writes them in JSON.
SET timezone = 'UTC';
CREATE FUNCTION base64(bytea) RETURNS text LANGUAGE sql AS $$ SELECT translate(encode($1, 'base64'), E'\n', '') $$;
CREATE FUNCTION finite(timestamp) RETURNS timestamp STRICT LANGUAGE sql AS $$
  SELECT least(greatest($1, '0001-01-01'), '9999-12-31 23:59:59.999999') $$;
CREATE FUNCTION lowest_first(integer) RETURNS bytea STRICT LANGUAGE sql AS $$
  SELECT rtrim(set_byte(set_byte('\x0000', 0, $1 % 256), 1, $1 / 256), '\x00') $$;

SELECT jsonb_build_object(
  'kinds', (SELECT jsonb_agg(to_jsonb(k) || jsonb_build_object(
    'price', price::text, 'widest', widest::text, 'free', free::text, 'cash', cash::numeric::text, 'prices', prices::text[],
    'raw', base64(raw), 'one_bit', one_bit = B'1', 'bits', base64(lowest_first(bits::integer)),
    'day', finite(day)::date, 'at', finite(at), 'at_ms', finite(at_ms), 'at_tz', (to_jsonb(finite(at_tz::timestamp)) #>> '{}') || 'Z',
    'clock_tz', (clock_tz AT TIME ZONE 'UTC')::time || 'Z', 'span', (extract(epoch FROM span) * 1e6)::bigint,
    'doc', doc::text, 'docb', docb::text,
    'spot', CASE WHEN spot IS NOT NULL THEN jsonb_build_object('x', spot[0], 'y', spot[1], 'srid', NULL, 'wkb',
      CASE WHEN spot[0] = 0 THEN 'AQEAAAAAAAAAAAAAAAAAAAAAAAAA' ELSE 'AQEAAAAAAAAAAAD4PwAAAAAAAADA' END) END
  )) FROM kinds k),
  'large', (SELECT jsonb_agg(to_jsonb(l) || jsonb_build_object(
    'raw', base64(raw), 'raws', array(SELECT base64(r) FROM unnest(raws) r), 'docb', docb::text
  )) FROM large l),
  'whole', (SELECT jsonb_agg(to_jsonb(w) || jsonb_build_object('added', added::text)) FROM whole w),
  'moved', (SELECT jsonb_agg(m) FROM moved m),
  'emptied', (SELECT jsonb_agg(e) FROM emptied e)
);
