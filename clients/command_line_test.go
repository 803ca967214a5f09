package clients

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// commandLine is MariaDB's or MySQL's.
type commandLine struct {
	*server
	program string
	// These flags make it insist on TLS and on the server's name, and heed its own commands in a script.
	verifies, commands string
}

func mariadb(s *server) commandLine {
	return commandLine{s, "mariadb", "--ssl-verify-server-cert", "--skip-binary-mode"}
}

func (c commandLine) command(script string, flags ...string) *exec.Cmd {
	command := exec.Command(c.program, "--no-defaults", "--protocol=tcp", "--host", c.host, "--port", c.port,
		"--user", user, "--password="+password, "--default-character-set=utf8mb4", "--skip-column-names", c.commands)
	if c.authority != "" {
		command.Args = append(command.Args, "--ssl-ca", c.authority, c.verifies)
	}
	command.Args = append(append(command.Args, flags...), database)
	command.Stdin = strings.NewReader(script)
	return command
}

func (c commandLine) expectOutput(script, want string, flags ...string) {
	c.Helper()
	c.expect(script, strings.ReplaceAll(c.run(c.command(script, flags...)), "\t", "|"), want)
}

const (
	insertThings = `INSERT INTO things VALUES (1, true, -128, 32767, -9223372036854775808, 170141183460469231731687303715884105727,
		0.25, 1.5e300, -12345678901234567890.123, '2024-02-29', '2031-12-31 23:59:58.123456', 'ab', 'O''Neil "東京" 🙂', 'a;b',
		['a', 'b'], {'k': 1}, '{"x": 1, "y": "up"}', '{"a": [1, null]}', '{"b": {"c": "é"}}');
		INSERT INTO things (id) VALUES (2);`
	firstThing = `1|1|-128|32767|-9223372036854775808|170141183460469231731687303715884105727|0.25|1.5e+300|-12345678901234567890.1230|` +
		`2024-02-29|2031-12-31 23:59:58.123456|ab|O'Neil "東京" 🙂|a;b|["a", "b"]|{"k":1}|{"x":1, "y":"up"}|{"a":[1,null]}|{"b":{"c":"é"}}` + "\n"
)

func (c commandLine) test() {
	if output, err := c.command("SELECT 1", "--password=wrong").CombinedOutput(); err == nil || !strings.Contains(string(output), "ERROR 1045 (28000)") {
		c.Errorf("a wrong password: %v, %s", err, output)
	}
	c.expectOutput(c.read("testdata/table.sql")+";"+insertThings, "")
	// A command line has no parameters but variables.
	c.expectOutput("SET @least = 1; SELECT * FROM things WHERE id >= @least ORDER BY id", firstThing+"2"+strings.Repeat("|NULL", 18)+"\n")
	c.expectOutput("SELECT timediff(seen, '2031-12-31 22:00:00'), to_bitmap(id) FROM things WHERE id = 1", "01:59:58.123456|NULL\n")

	file := c.write(filepath.Join(c.TempDir(), "rows"), "3\tthird\n4\tfourth\n")
	c.expectOutput("LOAD DATA LOCAL INFILE '"+file+"' INTO TABLE things (id, name); SELECT name FROM things WHERE id = 4", "fourth\n", "--local-infile=1")

	c.expectOutput("SHOW DATABASES LIKE 'unseen'; SHOW DATABASES LIKE 's%'; SHOW FULL TABLES", "shop\nthings|BASE TABLE\n")
	c.expectOutput("use information_schema\nSELECT database(), count(*) FROM columns WHERE table_name = 'things'", "information_schema|19\n")
	c.expectOutput("SELECT 6 * 7", "42\n", "--default-auth=caching_sha2_password")

	wanted := []string{"5.7.99", user, "Uptime:", "price\tdecimal(24,4)\tYes", "still in step"}
	if c.authority != "" {
		wanted = append(wanted, "Cipher in use is")
	}
	output := c.run(c.command("\\s\nDESC things; SELECT 'still in step';"))
	for _, want := range wanted {
		if !strings.Contains(output, want) {
			c.Errorf("no %q in:\n%s", want, output)
		}
	}
}

func TestMariaDBCommandLine(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) { mariadb(s).test() })
}

func TestMySQLCommandLine(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) {
		commandLine{s, filepath.Join(tools, "conda/bin/mysql"), "--ssl-mode=VERIFY_IDENTITY", "--commands"}.test()
	})
}

func TestCurlLoadsLateChanges(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) {
		mariadb(s).expectOutput(`CREATE TABLE orders (id BIGINT, changed DATETIME, status VARCHAR(16), amount DECIMAL(12,2))
			UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 2 PROPERTIES ("function_column.sequence_col" = "changed")`, "")
		file := s.write(filepath.Join(s.TempDir(), "changes.csv"), `1,2026-03-01 09:00:00,NEW,20,0
1,2026-03-01 09:30:00,PAID,20,0
2,2026-03-01 09:05:00,NEW,7.5,0
2,2026-03-01 09:40:00,GONE,0,1
3,2026-03-01 09:50:00,SHIPPED,12.25,0
1,2026-03-01 09:10:00,CANCELLED,0,0
2,2026-03-01 09:20:00,PAID,7.5,0
3,2026-03-01 09:15:00,GONE,0,1
`)
		flags := []string{"-q", "-sS", "--noproxy", "*", "-u", user + ":" + password, "-T", file, "-H", "label: march-1",
			"-H", "column_separator: ,", "-H", "columns: id,changed,status,amount,__DORIS_DELETE_SIGN__"}
		scheme := "http://"
		if s.authority != "" {
			scheme, flags = "https://", append(flags, "--cacert", s.authority)
		}
		for _, want := range []string{`"Success"`, `"Label Already Exists"`} {
			if reply := s.run(exec.Command("curl", append(flags, scheme+s.httpAddr+"/api/shop/orders/_stream_load")...)); !strings.Contains(reply, want) {
				s.Fatalf("no %s in %s", want, reply)
			}
		}
		mariadb(s).expectOutput("SELECT * FROM orders ORDER BY id", "1|2026-03-01 09:30:00|PAID|20.00\n3|2026-03-01 09:50:00|SHIPPED|12.25\n")
	})
}

func TestOwnCommandsShareTheirLoginFlags(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) {
		login := []string{"--user", user, "--password-file", s.write(filepath.Join(s.TempDir(), "password"), password+"\n")}
		sql := []string{"sql", database, "--mysql-addr", s.mysqlAddr, "--format", "csv", "-e"}
		load := []string{"load", database + ".things", "-", "--format", "csv", "--http-addr", s.httpAddr}
		if s.authority != "" {
			for _, arguments := range [][]string{append(sql, "SELECT 1"), load} {
				command := exec.Command(binary, slices.Concat(arguments, login, []string{"--tls"})...)
				if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "is not trusted") {
					s.Errorf("%s: %s", command, output)
				}
			}
			login = append(login, "--tls-ca", s.authority)
		}
		query := func(text string) string {
			return s.run(exec.Command(binary, slices.Concat(sql, []string{text}, login)...))
		}
		query(s.read("testdata/table.sql") + ";" + insertThings + `INSERT INTO things (id, name, body) VALUES (3, '\\N', '')`)
		exported := query("SELECT * FROM things ORDER BY id; TRUNCATE TABLE things")
		loader := exec.Command(binary, append(load, login...)...)
		loader.Stdin = strings.NewReader(exported)
		s.run(loader)
		s.expect("what was exported, loaded and exported", query("SELECT * FROM things ORDER BY id"), exported)
		mariadb(s).expectOutput("SELECT * FROM things WHERE id = 1", firstThing)
	})
}
