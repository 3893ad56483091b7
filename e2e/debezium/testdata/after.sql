-- The changes that follow the snapshot.
CREATE TEMPORARY TABLE copies AS SELECT * FROM kinds;
UPDATE copies SET id = id + 10;
INSERT INTO kinds SELECT * FROM copies;
UPDATE copies SET id = id + 10;
INSERT INTO kinds SELECT * FROM copies;
UPDATE kinds SET small = 5, words = NULL WHERE id IN (21, 23);
DELETE FROM kinds WHERE id = 24;
UPDATE kinds SET id = 32 WHERE id = 22;

BEGIN;
INSERT INTO large SELECT 2, 0, * FROM noise;
UPDATE large SET v = 1;
COMMIT;
INSERT INTO large SELECT 3, 0, * FROM noise;
DELETE FROM large WHERE id = 3;

UPDATE moved SET id = 2;
UPDATE whole SET region = 'south';
UPDATE whole SET v = 1;
ALTER TABLE whole ADD COLUMN added numeric(5, 2), ALTER COLUMN v TYPE bigint;
INSERT INTO whole VALUES ('west', 2, 5000000000, 'short', '{0.5}', 1.25);

INSERT INTO emptied VALUES (2);
TRUNCATE emptied;
INSERT INTO emptied VALUES (3);

SELECT pg_logical_emit_message(true, 'note', 'not a row');
INSERT INTO marks VALUES (2);
