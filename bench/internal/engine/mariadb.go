package engine

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// mariaDBPackages are the server, the tools its set-up script calls, and the
// libraries that a minimal Debian 12 lacks.
var mariaDBPackages = []string{"mariadb-server-core", "mariadb-client-core", "libaio1", "liburing2", "libnuma1"}

func installMariaDB(ctx context.Context, options Options) (launcher, error) {
	prefix, err := mariaDBPrefix(ctx, options)
	if err != nil {
		return nil, err
	}
	account, err := user.Current()
	if err != nil {
		return nil, err
	}
	libraries, err := filepath.Glob(filepath.Join(prefix, "lib", "*-linux-gnu"))
	if err != nil {
		return nil, err
	}
	// env replaces itself with the command, so the process measured is the server.
	env := []string{"env", "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}

	return func(ctx context.Context, p *process) (session, error) {
		common := []string{"--no-defaults", "--basedir=" + prefix, "--datadir=" + p.dataDir()}
		setUp := slices.Concat(env, []string{filepath.Join(prefix, "bin", "mariadb-install-db")}, common,
			[]string{"--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"})
		if err := runTool(ctx, p.dir, setUp...); err != nil {
			return nil, err
		}
		addresses, err := freeAddresses(ctx, 1)
		if err != nil {
			return nil, err
		}
		host, port, err := net.SplitHostPort(addresses[0])
		if err != nil {
			return nil, err
		}
		serve := slices.Concat(env, []string{filepath.Join(prefix, "sbin", "mariadbd")}, common, []string{
			"--user=" + account.Username,
			"--bind-address=" + host,
			"--port=" + port,
			"--socket=socket", // in the data folder, whose full path may be too long for a socket
			"--secure-file-priv=" + string(options.Cache),
			"--character-set-server=utf8mb4",
			"--collation-server=utf8mb4_bin",
			"--innodb-buffer-pool-size=8G",
			"--innodb-log-file-size=2G",
			"--innodb-flush-log-at-trx-commit=1",
			"--skip-log-bin",
			"--max-heap-table-size=4G",
		})
		if err := p.start(exec.CommandContext(ctx, serve[0], serve[1:]...)); err != nil {
			return nil, err
		}
		// The database's own folder leaves out the preallocated redo log.
		return connectMySQL(ctx, p, addresses[0], filepath.Join(p.dataDir(), database))
	}, nil
}

// mariaDBPrefix finds the folder that holds sbin/mariadbd. Failing that it
// unpacks Debian's packages into the cache, which needs no privileges.
func mariaDBPrefix(ctx context.Context, options Options) (string, error) {
	if server, err := exec.LookPath("mariadbd"); err == nil {
		if server, err = filepath.EvalSymlinks(server); err != nil {
			return "", err
		}
		return filepath.Dir(filepath.Dir(server)), nil
	}
	root, err := options.Cache.Ensure("mariadb", func(dir string) error {
		if err := runTool(ctx, dir, append([]string{"apt-get", "download"}, mariaDBPackages...)...); err != nil {
			return errors.Join(err, errors.New("run apt-get update, or put mariadbd on PATH"))
		}
		archives, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, archive := range archives {
			if err := runTool(ctx, dir, "dpkg-deb", "--extract", archive.Name(), "."); err != nil {
				return err
			}
		}
		return nil
	})
	return filepath.Join(root, "usr"), err
}
