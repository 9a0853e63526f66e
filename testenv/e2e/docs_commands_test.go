package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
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
func (r *rig) ownArgs(shown []string) (args []string) {
	r.Helper()
	for i := 0; i < len(shown); i++ {
		flag, _, joined := strings.Cut(shown[i], "=")
		switch {
		case slices.Contains([]string{"--mysql", "--elasticsearch", "-c", "--config"}, flag):
			if !joined {
				i++
			}
		case strings.Contains(shown[i], "://"):
			r.failf("%s is an address that this test cannot replace", shown[i])
		case shown[i] == "products" && shown[0] != "init":
			args = append(args, r.alias("products"))
		default:
			args = append(args, shown[i])
		}
	}
	if shown[0] == "init" {
		args = append(args, "--mysql", strings.Replace(r.mysqlURL, ":${MYSQL_PASSWORD}", "", 1), "--elasticsearch", r.searchURL)
	}
	return args
}

// follow types a page's commands in order. Those that expect a running pipeline get one.
func (r *rig) follow(p page) {
	r.configureExample(completeExample(r.T, "table: products"))
	var leader *daemon
	lead := func(args ...string) {
		if leader != nil {
			leader.stop()
		}
		leader = r.start(args...)
		r.wait()
	}
	for _, c := range p.commands() {
		r.where = fmt.Sprintf("%s:%d: tidemark %s: ", p.path, c.line, strings.Join(c.args, " "))
		args := r.ownArgs(c.args)
		switch {
		case args[0] == "run" && !slices.Contains(args, "--once"):
			lead(args...)
			r.verifyFilled()
			continue
		case slices.Contains(args, "logstash.conf"):
			r.saveShownPipeline(p)
		case slices.Contains(args, "--adopt"):
			r.fillAsAnotherTool("products")
		case leader == nil && !slices.Contains([]string{"init", "check", "preview", "run", "version", "completion"}, args[0]):
			lead("run")
		}
		result, err := r.cli.Run(r.ctx, args...)
		r.must(err)
		if result.ExitCode != c.status {
			r.failf("exit status %d, want %d\n%s%s", result.ExitCode, c.status, result.Stdout, result.Stderr)
		}
		if c.configures {
			r.configureExample(completeExample(r.T, result.Stdout))
		}
	}
}

func (r *rig) saveShownPipeline(p page) {
	for _, b := range p.blocks {
		if b.language == "logstash" {
			r.must(os.WriteFile(filepath.Join(r.cli.Dir, "logstash.conf"), []byte(b.text), 0o600))
		}
	}
}

func (r *rig) fillAsAnotherTool(index string) {
	r.Helper()
	status, body, err := r.engine.Do(r.ctx, http.MethodPut, "/"+r.alias(index)+"/_doc/old?refresh=true", []byte("{}"))
	if err != nil || status != http.StatusCreated {
		r.failf("fill %s: status %d, %v: %s", index, status, err, body)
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
			newManualRig(t, setup{}).follow(p)
		})
	}
}
