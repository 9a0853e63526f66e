package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// shownCommand is a tidemark command line in a sh block.
type shownCommand struct {
	line int // of the block
	args []string
	// status is 0 unless a comment on the line says "exits with N".
	status int
	// configures is set when the output goes to a YAML file.
	configures bool
}

var (
	invocation   = regexp.MustCompile(`(?m)^[ \t]*(?:\$ |sudo |\w+=\S* +)*(?:\S*/)?tidemark +(.*)`)
	shellWord    = regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\S+)`)
	shownStatus  = regexp.MustCompile(`#.*exits with (\d)`)
	toConfigFile = regexp.MustCompile(`> *\S+\.ya?ml`)
)

func (p page) commands() (shown []shownCommand) {
	for _, b := range p.blocks {
		if !slices.Contains([]string{"sh", "bash", "shell", "console"}, b.language) {
			continue
		}
		for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(b.text, "\\\n", " "), -1) {
			c := shownCommand{line: b.line, configures: toConfigFile.MatchString(match[1])}
			if status := shownStatus.FindStringSubmatch(match[1]); status != nil {
				c.status, _ = strconv.Atoi(status[1]) // one digit
			}
			for _, word := range shellWord.FindAllStringSubmatch(match[1], -1) {
				if word[3] != "" && strings.ContainsAny(word[3][:1], "#>|&") {
					break
				}
				c.args = append(c.args, word[1]+word[2]+word[3])
			}
			shown = append(shown, c)
		}
	}
	return shown
}

// ownArgs puts the rig's index, file and addresses in place of the example's.
func ownArgs(r *rig.Rig, shown []string) (args []string) {
	r.Helper()
	for i := 0; i < len(shown); i++ {
		flag, _, joined := strings.Cut(shown[i], "=")
		switch {
		case slices.Contains([]string{"--mysql", "--elasticsearch", "-c", "--config"}, flag):
			if !joined {
				i++
			}
		case strings.Contains(shown[i], "://"):
			r.Failf("%s is an address that this test cannot replace", shown[i])
		case shown[i] == "products" && shown[0] != "init":
			args = append(args, r.Alias("products"))
		default:
			args = append(args, shown[i])
		}
	}
	if shown[0] == "init" {
		args = append(args, "--mysql", strings.Replace(r.MySQLURL, ":${MYSQL_PASSWORD}", "", 1), "--elasticsearch", r.SearchURL)
	}
	return args
}

// follow types a page's commands in order. Those that expect a running pipeline get one.
func follow(r *rig.Rig, p page) {
	configureExample(r, completeExample(r.T, "table: products"))
	var leader *rig.Daemon
	lead := func(args ...string) {
		if leader != nil {
			leader.MustStop()
		}
		leader = r.Start(args...)
		r.Wait()
	}
	for _, c := range p.commands() {
		r.Where = fmt.Sprintf("%s:%d: tidemark %s: ", p.path, c.line, strings.Join(c.args, " "))
		args := ownArgs(r, c.args)
		switch {
		case args[0] == "run" && !slices.Contains(args, "--once"):
			lead(args...)
			verifyFilled(r)
			continue
		case slices.Contains(args, "logstash.conf"):
			saveShownPipeline(r, p)
		case slices.Contains(args, "--adopt"):
			r.FillAsAnotherTool("products")
		case leader == nil && !slices.Contains([]string{"init", "check", "preview", "run", "version", "completion"}, args[0]):
			lead("run")
		}
		result, err := r.CLI.Run(r.Ctx, args...)
		r.Must(err)
		if result.ExitCode != c.status {
			r.Failf("exit status %d, want %d\n%s%s", result.ExitCode, c.status, result.Stdout, result.Stderr)
		}
		if c.configures {
			configureExample(r, completeExample(r.T, result.Stdout))
		}
	}
}

func saveShownPipeline(r *rig.Rig, p page) {
	for _, b := range p.blocks {
		if b.language == "logstash" {
			r.Must(os.WriteFile(filepath.Join(r.CLI.Dir, "logstash.conf"), []byte(b.text), 0o600))
		}
	}
}

func TestDocsCommands(t *testing.T) {
	t.Parallel()
	pages := slices.DeleteFunc(manual(t), func(p page) bool { return len(p.commands()) == 0 })
	if len(pages) == 0 {
		t.Fatal("found no commands")
	}
	for _, p := range pages {
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			t.Parallel()
			follow(newManualRig(t, rig.Setup{}), p)
		})
	}
}

func TestDocsCIRecipe(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		var scripts []string
		for _, p := range manual(r.T) {
			for _, b := range p.blocks {
				if filepath.Base(p.path) == "deploying.md" && b.language == "sh" {
					scripts = append(scripts, b.text)
				}
			}
		}
		if len(scripts) != 2 {
			r.Failf("found %d scripts, want one for a pull request and one for a merge", len(scripts))
		}
		bin := r.TempDir()
		r.Must(os.Symlink(string(r.CLI.Binary), filepath.Join(bin, "tidemark")))
		step := func(script string, succeeds bool, shows string) {
			shell := exec.CommandContext(r.Ctx, "sh", "-c", script)
			shell.Dir, shell.Env = r.CLI.Dir, append(slices.Clone(r.CLI.Env), "PATH="+bin+":"+os.Getenv("PATH"))
			if output, err := shell.CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(output), shows) {
				r.Failf("%s\ngave %v, want success %t and %q in:\n%s", script, err, succeeds, shows, output)
			}
		}
		review, merge := scripts[0], scripts[1]
		r.CreateItems(3)
		r.Configure("indexes: {items: {table: items, where: no_such_column}}")
		step(review, false, "no_such_column")
		step(merge, false, "no_such_column")
		r.Configure("indexes: {items: {table: items, exclude: [updated_at]}}")
		step(review, true, "create")
		step(merge, true, "up to date")
		r.Equal("items", rig.ItemsOracle)
	})
}
