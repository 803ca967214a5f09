CREATE TABLE things (
  id INT NOT NULL COMMENT 'the key',
  flag BOOLEAN, tiny TINYINT, small SMALLINT, big BIGINT, huge LARGEINT,
  ratio FLOAT, mass DOUBLE, price DECIMAL(24, 4),
  born DATE, seen DATETIME(6),
  code CHAR(4), name VARCHAR(40), body STRING,
  tags ARRAY<STRING>, counts MAP<STRING, INT>, spot STRUCT<x: INT, y: STRING>, doc JSON, bag VARIANT
) UNIQUE KEY(id) COMMENT 'one of each type' DISTRIBUTED BY HASH(id) BUCKETS 2
