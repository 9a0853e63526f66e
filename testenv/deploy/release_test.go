//go:build deploy

package deploy

import (
	"debug/buildinfo"
	"debug/elf"
	"debug/macho"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// unpack returns the binary from a platform's archive, and the version in the archive's name.
func unpack(t *testing.T, platform string) (product.Binary, string) {
	t.Helper()
	archives, err := filepath.Glob(filepath.Join(root, "bin/dist/tidemark_*_"+platform+".tar.gz"))
	if err != nil || len(archives) != 1 {
		t.Fatalf("want one archive for %s from `make dist`, found %v, %v", platform, archives, err)
	}
	dir := t.TempDir()
	tool(t, dir, "tar", "-xzf", archives[0])
	name := strings.TrimSuffix(filepath.Base(archives[0]), ".tar.gz")
	version := strings.TrimSuffix(strings.TrimPrefix(name, "tidemark_"), "_"+platform)
	return product.Binary(filepath.Join(dir, name, "tidemark")), version
}

const thisPlatform = runtime.GOOS + "_" + runtime.GOARCH

func TestArchives(t *testing.T) {
	verified := tool(t, filepath.Join(root, "bin/dist"), "sha256sum", "--check", "--strict", "SHA256SUMS")
	find := func(platform string) string {
		if !strings.Contains(verified, platform+".tar.gz: OK") {
			t.Errorf("SHA256SUMS does not cover %s:\n%s", platform, verified)
		}
		binary, _ := unpack(t, platform)
		notices := read(t, filepath.Join(filepath.Dir(string(binary)), "THIRD_PARTY_NOTICES"))
		info, err := buildinfo.ReadFile(string(binary))
		must(t, err)
		for _, module := range info.Deps {
			if !strings.Contains(notices, "\n======== "+module.Path+"@"+module.Version+"\n") {
				t.Errorf("%s has no notice of %s", platform, module.Path)
			}
		}
		return string(binary)
	}
	for platform, machine := range map[string]elf.Machine{"linux_amd64": elf.EM_X86_64, "linux_arm64": elf.EM_AARCH64} {
		file, err := elf.Open(find(platform))
		must(t, err)
		if file.Machine != machine {
			t.Errorf("%s is built for %s", platform, file.Machine)
		}
		for _, segment := range file.Progs {
			if segment.Type == elf.PT_INTERP || segment.Type == elf.PT_DYNAMIC {
				t.Errorf("%s is not static: it has %s", platform, segment.Type)
			}
		}
		must(t, file.Close())
	}
	for platform, cpu := range map[string]macho.Cpu{"darwin_amd64": macho.CpuAmd64, "darwin_arm64": macho.CpuArm64} {
		file, err := macho.Open(find(platform))
		must(t, err)
		if file.Cpu != cpu {
			t.Errorf("%s is built for %s", platform, file.Cpu)
		}
		// macOS has no static programs, so the most to ask is that they need only the system.
		libraries, err := file.ImportedLibraries()
		must(t, err)
		for _, library := range libraries {
			if !strings.HasPrefix(library, "/usr/lib/") && !strings.HasPrefix(library, "/System/") {
				t.Errorf("%s needs %s", platform, library)
			}
		}
		must(t, file.Close())
	}
}

func TestBinaryFromArchive(t *testing.T) {
	binary, version := unpack(t, thisPlatform)
	if got := tool(t, t.TempDir(), string(binary), "version"); got != "tidemark "+version+"\n" {
		t.Errorf("the archive of %s says %q", version, got)
	}
	followComposeShop(t, binary)
}

// The clone has only what is committed, and is gone before the binary runs.
func TestBinaryFromClone(t *testing.T) {
	dir := t.TempDir()
	tool(t, dir, "git", "clone", "--quiet", "file://"+root, "clone")
	tool(t, filepath.Join(dir, "clone"), "env", "GOBIN="+dir, "go", "install", "./cmd/tidemark")
	tool(t, dir, "rm", "-rf", "clone")
	followComposeShop(t, product.Binary(filepath.Join(dir, "tidemark")))
}

// followComposeShop does the main job with Compose's seed, configuration and environment.
func followComposeShop(t *testing.T, binary product.Binary) {
	const documents = `SELECT p.id, JSON_OBJECT('id', p.id, 'title', title, 'price', price,
		'brand', IF(b.id IS NULL, NULL, JSON_OBJECT('id', b.id, 'name', b.name)))
		FROM shop.products p LEFT JOIN shop.brands b ON b.id = brand_id WHERE status = 'live'`
	environment := composeServices(t)["tidemark"].Environment
	var env []string
	for name, value := range environment {
		env = append(env, name+"="+value)
	}
	s := newShop(t)
	tidemark := s.install(binary, read(t, deployed("compose/tidemark.yaml")), env...)
	s.succeed(tidemark, "check")
	s.start(tidemark, "run")
	s.equal(tidemark, documents, 4)

	s.exec(`UPDATE shop.brands SET name = 'Quay' WHERE id = 1;
		UPDATE shop.products SET status = 'live' WHERE status = 'draft';
		DELETE FROM shop.products WHERE id = 3;
		INSERT INTO shop.products (title, price) VALUES ('Sextant', 310.25)`)
	s.equal(tidemark, documents, 5)
	s.succeed(tidemark, "verify")
	// The search that deploy/README.md shows.
	hits, err := s.engine.Search(s.ctx, s.id, `{"query": {"query_string": {"query": "quay"}}}`)
	if err != nil || len(hits) != 2 {
		t.Errorf("a search for the renamed brand gives %d hits, %v; want 2", len(hits), err)
	}

	must(t, s.answers(tidemark, "/readyz", "", http.StatusOK))
	must(t, s.answers(tidemark, "/metrics", "", http.StatusUnauthorized))
	must(t, s.answers(tidemark, "/metrics", environment["TIDEMARK_TOKEN"], http.StatusOK))
}
