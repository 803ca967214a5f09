package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// runProgram runs a program that checks its own results, in its own language's types.
func (s *server) runProgram(name string, arguments ...string) {
	command := exec.Command(name, arguments...)
	command.Dir = "testdata"
	command.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(tools, "node_modules"), "PYTHONOPTIMIZE=",
		"DB_HOST="+s.host, "DB_PORT="+s.port, "DB_USER="+user, "DB_PASSWORD="+password, "DB_NAME="+database, "DB_AUTHORITY="+s.authority)
	s.expect("the program's output", s.run(command), "passed\n")
}

func TestConnectorJ(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) {
		s.runProgram("java", "-Dfile.encoding=UTF-8", "-Duser.timezone=UTC", "-cp", os.Getenv("MARIADB_JAR"), "ConnectorJ.java")
	})
}

func TestPyMySQLAndSQLAlchemy(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) { s.runProgram(filepath.Join(tools, "conda/bin/python"), "-I", "python_client.py") })
}

func TestNodeMySQL2(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) { s.runProgram("node", "node_client.js") })
}
