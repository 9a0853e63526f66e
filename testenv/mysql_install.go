package testenv

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var mysqlVersions = map[string]string{"5.7": "5.7.20", "8.0": "8.0.33", "8.4": "8.4.2", "9": "9.6.0"}

// mysqld is an installed server program.
type mysqld struct {
	path    string
	banner  string // what --version prints
	mariaDB bool
}

func findMySQL(ctx context.Context, version string) (mysqld, error) {
	version = cmp.Or(version, os.Getenv(EnvMySQLVersion))
	path, err := mysqldPath(ctx, version)
	if err != nil {
		return mysqld{}, err
	}
	banner, err := runTool(ctx, path, "--no-defaults", "--version")
	if err != nil {
		return mysqld{}, err
	}
	return mysqld{path: path, banner: banner, mariaDB: strings.Contains(banner, "MariaDB")}, nil
}

func mysqldPath(ctx context.Context, version string) (string, error) {
	if version == "mariadb" {
		if path := lookServer("mariadbd"); path != "" {
			return path, nil
		}
		return "", errors.New("mariadbd is not on PATH: install MariaDB (on Debian, apt-get install mariadb-server)")
	}
	pinned, ok := mysqlVersions[cmp.Or(version, "8.4")]
	if !ok {
		return "", fmt.Errorf("unknown MySQL version %q: use 5.7, 8.0, 8.4, 9 or mariadb", version)
	}
	name := "mysql-server"
	if version == "5.7" { // the package had not been split yet
		name = "mysql"
	}
	prefix, err := condaPackage(ctx, name, pinned)
	// Any server will do only when none was asked for by name.
	if errors.Is(err, errNoMicromamba) && version == "" {
		if path := cmp.Or(lookServer("mysqld"), lookServer("mariadbd")); path != "" {
			return path, nil
		}
		return "", fmt.Errorf("%w, or put mysqld or mariadbd on PATH", errNoMicromamba)
	}
	return filepath.Join(prefix, "bin", "mysqld"), err
}

// lookServer also tries /usr/sbin, where Debian puts servers and which a user's PATH lacks.
func lookServer(name string) string {
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// baseArgs keep the machine's own option files out, and let the server run as root if we do.
func (mysqld) baseArgs(dataDir string) []string {
	args := []string{"--no-defaults", "--datadir=" + dataDir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

// template returns an initialised data folder. Copying one is much quicker than making one.
func (m mysqld) template(ctx context.Context, serverArgs []string) (string, error) {
	// These two are fixed when the folder is made, so each value needs a template of its own.
	initArgs := slices.DeleteFunc(slices.Clone(serverArgs), func(arg string) bool {
		name, _, _ := strings.Cut(strings.ReplaceAll(arg, "_", "-"), "=")
		return name != "--lower-case-table-names" && name != "--innodb-page-size"
	})
	key := sha256.Sum256([]byte(m.banner + strings.Join(initArgs, " ")))
	dir, err := cached(ctx, fmt.Sprintf("mysql-data-%x", key[:6]), func(dir string) error {
		data := filepath.Join(dir, "data")
		if err := os.MkdirAll(data, 0o700); err != nil {
			return err
		}
		program, args := m.path, append(m.baseArgs(data), initArgs...)
		if m.mariaDB {
			program = "mariadb-install-db"
			args = append(args, "--auth-root-authentication-method=normal", "--skip-test-db")
		} else {
			args = append(args, "--initialize-insecure")
		}
		if _, err := runTool(ctx, program, args...); err != nil {
			return err
		}
		// This file holds server_uuid, which must differ between the copies.
		return os.RemoveAll(filepath.Join(data, "auto.cnf"))
	})
	return filepath.Join(dir, "data"), err
}
