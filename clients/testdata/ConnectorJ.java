import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.*;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Properties;

/** Uses Tidemark through MariaDB Connector/J, with statements prepared by the driver and by the server. */
public class ConnectorJ {
    static final String DATABASE = System.getenv("DB_NAME");
    static final String NAME = "O'Neil \\ \"東京\" 🙂";

    /** The values after the key, as getObject gives them. */
    static final List<Object> THING = List.of(
        true, -128, 32767, Long.MIN_VALUE, "170141183460469231731687303715884105727",
        0.25f, 1.5e300, new BigDecimal("-12345678901234567890.1230"),
        Date.valueOf("2024-02-29"), Timestamp.valueOf("2031-12-31 23:59:58.123456"),
        "ab", NAME, "two\nlines; ?",
        "[\"a\", \"b\"]", "{\"k\":1}", "{\"x\":1, \"y\":\"up\"}", "{\"a\":[1,null]}", "{\"b\":{\"c\":\"é\"}}");

    public static void main(String[] arguments) throws Exception {
        try (Connection connection = connect(System.getenv("DB_PASSWORD"), false); Statement statement = connection.createStatement()) {
            statement.execute(Files.readString(Path.of("table.sql")));
            statement.execute("CREATE VIEW named AS SELECT id, name FROM things");
            writeAndRead(connection, 1);
            listMetadata(connection.getMetaData());
            expect(List.of(connection.getCatalog(), connection.isValid(30), connection.isReadOnly(), connection.getTransactionIsolation()),
                List.of(DATABASE, true, false, Connection.TRANSACTION_REPEATABLE_READ));
        }
        try (Connection connection = connect(System.getenv("DB_PASSWORD"), true)) {
            writeAndRead(connection, 3);
        }
        try {
            connect("wrong", false);
            throw new AssertionError("a wrong password was accepted");
        } catch (SQLException refusal) {
            expect(refusal.getErrorCode(), 1045);
        }
        System.out.println("passed");
    }

    static Connection connect(String password, boolean serverPrepares) throws SQLException {
        Properties options = new Properties();
        options.put("user", System.getenv("DB_USER"));
        options.put("password", password);
        options.put("useServerPrepStmts", String.valueOf(serverPrepares));
        if (!System.getenv("DB_AUTHORITY").isEmpty()) {
            options.put("useSsl", "true");
            options.put("serverSslCert", System.getenv("DB_AUTHORITY"));
        }
        return DriverManager.getConnection(
            "jdbc:mariadb://" + System.getenv("DB_HOST") + ":" + System.getenv("DB_PORT") + "/" + DATABASE, options);
    }

    static void writeAndRead(Connection connection, int id) throws SQLException {
        List<Object> full = row(id, THING), blank = row(id + 1, Collections.nCopies(THING.size(), null));
        try (PreparedStatement insert = connection.prepareStatement("INSERT INTO things VALUES (?" + ", ?".repeat(THING.size()) + ")")) {
            for (List<Object> row : List.of(full, blank)) {
                for (int i = 0; i < row.size(); i++) {
                    insert.setObject(i + 1, row.get(i));
                }
                insert.addBatch();
            }
            expect(Arrays.toString(insert.executeBatch()), "[1, 1]");
        }
        try (PreparedStatement query = connection.prepareStatement("SELECT * FROM things WHERE id = ? AND name = ? OR id = ? ORDER BY id")) {
            query.setInt(1, id);
            query.setString(2, NAME);
            query.setLong(3, id + 1);
            ResultSet result = query.executeQuery();
            ResultSetMetaData shape = result.getMetaData();
            int price = result.findColumn("price");
            expect(List.of(shape.getColumnType(price), shape.getPrecision(price), shape.getScale(price)), List.of(Types.DECIMAL, 24, 4));
            expect(shape.getPrecision(result.findColumn("name")), 40);
            expect(rows(result), List.of(full, blank));
        }
        try (PreparedStatement query = connection.prepareStatement("SELECT timediff(?, CAST('2031-01-01 01:00:00' AS DATETIME))")) {
            query.setTimestamp(1, Timestamp.valueOf("2031-01-01 03:30:00"));
            expect(rows(query.executeQuery()), List.of(List.of(Time.valueOf("02:30:00"))));
        }
    }

    static void listMetadata(DatabaseMetaData metadata) throws SQLException {
        List<List<Object>> catalogs = rows(metadata.getCatalogs());
        expect(List.of(catalogs.contains(List.of(DATABASE)), catalogs.contains(List.of("unseen"))), List.of(true, false));
        expect(rows(metadata.getTables(DATABASE, null, "%", new String[] {"TABLE"}), "TABLE_NAME", "REMARKS"),
            List.of(List.of("things", "one of each type")));
        expect(rows(metadata.getTables(DATABASE, null, "%", new String[] {"VIEW"}), "TABLE_NAME"), List.of(List.of("named")));

        List<List<Object>> columns = rows(metadata.getColumns(DATABASE, null, "things", "%"), "COLUMN_NAME", "DATA_TYPE", "IS_NULLABLE");
        expect(columns.size(), 1 + THING.size());
        expect(columns.get(0), List.of("id", "" + Types.INTEGER, "NO"));
        expect(columns.get(4), List.of("big", "" + Types.BIGINT, "YES"));
        expect(columns.get(10), List.of("seen", "" + Types.TIMESTAMP, "YES"));
        expect(rows(metadata.getColumns(DATABASE, null, "things", "price"), "COLUMN_SIZE", "DECIMAL_DIGITS"), List.of(List.of("24", "4")));
        expect(rows(metadata.getColumns(DATABASE, null, "named", "na%"), "TYPE_NAME", "COLUMN_SIZE"), List.of(List.of("VARCHAR", "40")));
        expect(rows(metadata.getPrimaryKeys(DATABASE, null, "things"), "COLUMN_NAME"), List.of(List.of("id")));
        expect(rows(metadata.getIndexInfo(DATABASE, null, "things", true, true), "COLUMN_NAME"), List.of(List.of("id")));
        expect(rows(metadata.getImportedKeys(DATABASE, null, "things")), List.of());
        expect(rows(metadata.getExportedKeys(DATABASE, null, "things")), List.of());
        expect(rows(metadata.getProcedures(DATABASE, null, "%")), List.of());
    }

    static List<Object> row(int id, List<Object> rest) {
        List<Object> row = new ArrayList<>(rest);
        row.add(0, id);
        return row;
    }

    /** Returns the named columns as strings, or if none is named, all columns as objects. */
    static List<List<Object>> rows(ResultSet result, String... names) throws SQLException {
        List<List<Object>> rows = new ArrayList<>();
        while (result.next()) {
            List<Object> row = new ArrayList<>();
            for (String name : names) {
                row.add(result.getString(name));
            }
            for (int i = 1; names.length == 0 && i <= result.getMetaData().getColumnCount(); i++) {
                row.add(result.getObject(i));
            }
            rows.add(row);
        }
        return rows;
    }

    static void expect(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("\n got " + got + "\nwant " + want);
        }
    }
}
