//go:build full

package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// movingCommands returns the commands of the manual's steps, in order.
func movingCommands(t *testing.T) (commands [][]string) {
	_, section, _ := strings.Cut(readPage(t, "docs/deploying.md").prose, "## Another cluster\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, shown := range regexp.MustCompile("`tidemark ([^`]+)`").FindAllStringSubmatch(section, -1) {
		commands = append(commands, strings.Fields(shown[1]))
	}
	if len(commands) != 5 {
		t.Fatalf("the steps have the commands %q", commands)
	}
	return commands
}

func TestDocsMoveToAnotherCluster(t *testing.T) {
	t.Parallel()
	commands := movingCommands(t)
	check, run, wait, verify, destroy := commands[0], commands[1], commands[2], commands[3], commands[4]
	engine, err := testenv.StartSearch(t.Context(), testenv.SearchOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	})
	old := rig.New(t, rig.Setup{Kafka: true, Direct: true})
	old.CreateItems(2000)
	moved := new(*old)
	moved.Engine, moved.SearchURL = search.Client{URL: engine.URL()}, engine.URL()
	moved.Configuref("name: %s-new\nscan: {max_rows_per_second: 500, page_size: 100}\n%s", old.ID, rig.ItemsIndex)
	old.Must(os.Rename(filepath.Join(old.CLI.Dir, "tidemark.yaml"), filepath.Join(old.CLI.Dir, "new.yaml")))
	old.Configure(rig.ItemsIndex)
	oldProcess := old.Start("run")
	old.Wait()

	// The application writes, waits, and finds just what MySQL has, at every step.
	writes := 0
	serves := func(cluster *rig.Rig, wait ...string) {
		writes++
		old.Exec(fmt.Sprintf("UPDATE items SET name = 'write %d' WHERE id %% 50 = 0; DELETE FROM items WHERE id = %[1]d; "+
			"INSERT INTO items (id, name) VALUES (2000 + %[1]d, 'new')", writes))
		old.Tidemark(wait...)
		cluster.Equal("items", rig.ItemsOracle)
	}
	old.Tidemark(check...)
	newProcess := old.Start(run...)
	loaded := old.Launch(wait...)
	for loading := true; loading; {
		serves(old, "wait")
		select {
		case <-loaded.Exited():
			loading = false
		case <-time.After(200 * time.Millisecond):
		}
	}
	loaded.EndsWith(0, "")
	old.Tidemark(verify...)
	serves(moved, wait...)
	serves(old, "wait")
	old.NeverReconciled()

	oldProcess.MustStop()
	old.Tidemark(destroy...)
	old.EngineSays(`^\{\s*\}\s*$`, "GET", "/*"+old.ID+"*", "")
	serves(moved, wait...)
	newProcess.MustStop()
	old.Tidemark("destroy", "--yes", "-c", "new.yaml") // its topic is on the shared broker
}
