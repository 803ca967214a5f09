CREATE TABLE voyage (id INT, ports STRING);
CREATE TABLE staff (id INT, boss INT);
