package manual

import (
	"debug/buildinfo"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// The binary itself says what it contains.
func TestNoticesCoverTheBinary(t *testing.T) {
	t.Parallel()
	bin, err := rig.Binary()
	if err != nil {
		t.Fatal(err)
	}
	info, err := buildinfo.ReadFile(string(bin))
	if err != nil {
		t.Fatal(err)
	}
	notices, err := exec.CommandContext(t.Context(), filepath.Join(repository, "deploy", "notices.sh")).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, rig.Abridge(string(notices)))
	}
	sections := map[string]string{}
	for _, section := range strings.Split(string(notices), "\n======== ")[1:] {
		title, text, _ := strings.Cut(section, "\n")
		module, _, _ := strings.Cut(title, "@")
		sections[module] = text
	}
	want := map[string]string{
		info.GoVersion:                   "Redistribution and use",
		"github.com/go-sql-driver/mysql": "Mozilla Public License",
		"github.com/aws/aws-sdk-go-v2":   "-------- NOTICE.txt",
		"github.com/klauspost/compress":  "-------- internal/snapref/LICENSE",
	}
	for _, module := range info.Deps {
		if !strings.Contains(strings.ToLower(sections[module.Path]), "copyright") {
			t.Errorf("no licence of %s", module.Path)
		}
	}
	for module, text := range want {
		if !strings.Contains(sections[module], text) {
			t.Errorf("the notices of %s lack %q", module, text)
		}
	}
}
