package testenv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const elasticsearch, openSearch = "elasticsearch", "opensearch"

// engine is a pinned release. The product's name is also that of its script and its settings file.
type engine struct {
	product    string
	version    string
	oldestJava int
	sha256     string // of a zip, since not every one comes with a checksum; conda checks its own
}

var engines = map[string]engine{
	"elasticsearch-7": {elasticsearch, "7.10.2", 17, "38a4232a9b8506235c8a2b6a24cdf3732b2c2aa4b8026c89063e038a610c9f4c"},
	"elasticsearch-8": {elasticsearch, "8.19.21", 17, "215d5f3dbf0609a149f6218a9e47b6ae2df34ebbff3c5754e35f15a5e5393c8a"},
	"elasticsearch-9": {elasticsearch, "9.2.0", 21, "bf44938a0490ba2a303d39c9cb64b38963dd08c812ce93e10816e878585bcb6b"},
	"opensearch-2":    {openSearch, "2.19.1", 17, ""},
	"opensearch-3":    {openSearch, "3.5.0", 21, ""},
}

// isElasticsearch7 marks the build that has no X-Pack, and is older than our JDK.
func (e engine) isElasticsearch7() bool {
	return e.product == elasticsearch && strings.HasPrefix(e.version, "7.")
}

func findEngine(name string) (engine, error) {
	name = cmp.Or(name, os.Getenv(EnvEngine), "elasticsearch-8")
	found, ok := engines[name]
	if !ok {
		return engine{}, fmt.Errorf("unknown search engine %q: use elasticsearch-7, elasticsearch-8, elasticsearch-9, opensearch-2 or opensearch-3", name)
	}
	return found, nil
}

// install returns the JDK to use and the engine's home folder.
func (e engine) install(ctx context.Context) (java jdk, home string, err error) {
	if java, err = findJava(ctx, e.oldestJava); err != nil {
		return jdk{}, "", err
	}
	if e.product == openSearch {
		// Its one dependency is a JDK, and we bring that.
		prefix, err := condaPackage(ctx, openSearch, e.version, "--no-deps")
		return java, filepath.Join(prefix, "libexec", openSearch), err
	}
	name := elasticsearch + "-" + e.version
	dir, err := cached(ctx, name, func(dir string) error {
		// Elastic publishes this build for testing plugins: the real server, with few modules.
		artifact := "org.elasticsearch.distribution.integ-test-zip:elasticsearch:" + e.version + ":zip"
		if err := runMaven(ctx, "copy", "-Dartifact="+artifact, "-DoutputDirectory="+dir); err != nil {
			return err
		}
		archive := filepath.Join(dir, name+".zip")
		if err := checkSHA256(archive, e.sha256); err != nil {
			return err
		}
		if err := unzip(archive, name, filepath.Join(dir, "home")); err != nil {
			return fmt.Errorf("unpack %s: %w", archive, err)
		}
		return os.Remove(archive)
	})
	return java, filepath.Join(dir, "home"), err
}

// knnPlugins has the SHA-256 of the k-NN plugin for each version of OpenSearch.
var knnPlugins = map[string]string{
	"2.19.1": "eab8c9818865bc035212eab5068cdacae164baa09d4c152f49b736d6f6b0e85c",
	"3.5.0":  "99fdf3ac9ef95974e276298b83a58532bf21ba13bd5fd96a4b59465b7e613309",
}

// addKNN links OpenSearch's k-NN plugin into a node's folder of plugins.
func (e engine) addKNN(ctx context.Context, plugins string) error {
	const plugin = "opensearch-knn"
	version := e.version + ".0"
	dir, err := cached(ctx, plugin+"-"+version, func(dir string) error {
		if err := runMaven(ctx, "copy", "-Dartifact=org.opensearch.plugin:"+plugin+":"+version+":zip", "-DoutputDirectory="+dir); err != nil {
			return err
		}
		archive := filepath.Join(dir, plugin+"-"+version+".zip")
		if err := checkSHA256(archive, knnPlugins[e.version]); err != nil {
			return err
		}
		return unzip(archive, ".", filepath.Join(dir, plugin))
	})
	if err != nil {
		return err
	}
	return cloneTree(filepath.Join(dir, plugin), filepath.Join(plugins, plugin), linkFile)
}
