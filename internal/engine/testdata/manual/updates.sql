CREATE TABLE orders (id BIGINT, status STRING, amount INT) UNIQUE KEY (id);
CREATE TABLE visits (page VARCHAR(40), n INT) UNIQUE KEY (page);
CREATE TABLE stock (item INT, units INT) UNIQUE KEY (item);
CREATE TABLE delivery (item INT, units INT);
CREATE TABLE account (id INT, cents INT) UNIQUE KEY (id);
CREATE TABLE transfer (payer INT, payee INT, cents INT);
