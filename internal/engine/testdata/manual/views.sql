CREATE TABLE orders (id BIGINT, day DATE NOT NULL, status VARCHAR(16), shop INT, amount INT) UNIQUE KEY (id, day)
AUTO PARTITION BY RANGE (date_trunc(day, 'day')) ();
CREATE TABLE shops (id INT, region VARCHAR(16));
