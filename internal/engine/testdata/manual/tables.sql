CREATE TABLE t (id INT, v INT) UNIQUE KEY (id);
CREATE TABLE orders (id BIGINT, updated DATETIME) UNIQUE KEY (id) PROPERTIES ("function_column.sequence_col" = "updated");
