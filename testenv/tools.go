package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

const (
	javaVersion           = "21.0.10"
	mavenVersion          = "3.9.11"
	mavenDependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
)

var errNoMicromamba = errors.New("micromamba is not on PATH: install it (https://mamba.readthedocs.io)")

// condaPackage installs one version of a conda-forge package and returns its prefix.
func condaPackage(ctx context.Context, name, version string, flags ...string) (string, error) {
	entry := name + "-" + version
	micromamba, err := exec.LookPath("micromamba")
	if err != nil && !isCached(entry) {
		return "", fmt.Errorf("install %s: %w", entry, errNoMicromamba)
	}
	return cached(ctx, entry, func(dir string) error {
		// Two at once would race in micromamba's own package cache.
		lock, err := awaitLock(ctx, filepath.Join(filepath.Dir(dir), "micromamba.lock"))
		if err != nil {
			return err
		}
		defer lock.Close()
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge", name + "==" + version}
		_, err = runTool(ctx, micromamba, append(args, flags...)...)
		return err
	})
}

// jdk is a Java installation. Its home may load libraries from anywhere under root.
type jdk struct {
	root string
	home string // relative to root
}

func (j jdk) javaHome() string { return filepath.Join(j.root, j.home) }
func (j jdk) java() string     { return filepath.Join(j.javaHome(), "bin", "java") }

// findJava prefers the pinned JDK, and without micromamba takes one on PATH that is new enough.
func findJava(ctx context.Context, oldest int) (jdk, error) {
	prefix, err := condaPackage(ctx, "openjdk", javaVersion)
	if !errors.Is(err, errNoMicromamba) {
		return jdk{root: prefix, home: filepath.Join("lib", "jvm")}, err
	}
	missing := fmt.Errorf("%w, or put Java %d or later on PATH", errNoMicromamba, oldest)
	java, err := exec.LookPath("java")
	if err != nil {
		return jdk{}, missing
	}
	out, err := runTool(ctx, java, "-XshowSettings:properties", "-version")
	if err != nil {
		return jdk{}, err
	}
	home := regexp.MustCompile(`java\.home = (.+)`).FindStringSubmatch(out)
	version := regexp.MustCompile(`java\.specification\.version = (\d+)`).FindStringSubmatch(out)
	if home == nil || version == nil {
		return jdk{}, missing
	}
	if major, err := strconv.Atoi(version[1]); err != nil || major < oldest {
		return jdk{}, missing
	}
	return jdk{root: home[1]}, nil
}

// runMaven runs a goal of the dependency plugin. It prefers the user's own Maven, which knows
// their proxy and certificates.
func runMaven(ctx context.Context, goal string, args ...string) error {
	args = append([]string{"--batch-mode", "--quiet", mavenDependencyPlugin + ":" + goal}, args...)
	if mvn, err := exec.LookPath("mvn"); err == nil {
		_, err = runTool(ctx, mvn, args...)
		return err
	}
	prefix, err := condaPackage(ctx, "maven", mavenVersion, "--no-deps")
	if errors.Is(err, errNoMicromamba) {
		return fmt.Errorf("%w, or put Maven on PATH", errNoMicromamba)
	} else if err != nil {
		return err
	}
	java, err := findJava(ctx, 17)
	if err != nil {
		return err
	}
	_, err = runTool(ctx, "env", append([]string{"JAVA_HOME=" + java.javaHome(), filepath.Join(prefix, "bin", "mvn")}, args...)...)
	return err
}

// quickJVM says whether the servers are for a short run, in which their own cost matters more than their speed under load.
func quickJVM() bool { return os.Getenv("TIDEMARK_TEST_QUICK_JVM") != "" }

// compilerOption leaves Java's optimising compiler out of short runs, in which
// it would take a whole core and never earn it back.
func compilerOption() string {
	if quickJVM() {
		return "-XX:TieredStopAtLevel=1"
	}
	return "-XX:+TieredCompilation"
}

// nodeOptions make a JVM that shares the machine with tests, or with the rest of its cluster, cheaper to start and to run.
func nodeOptions(nodes int) []string {
	if nodes == 1 && !quickJVM() {
		return nil
	}
	return []string{"-XX:-UseG1GC", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"}
}
