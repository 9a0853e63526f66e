package e2e

import (
	"regexp"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// sql [SESSION]
func (s *script) runSQL(st step) {
	name := st.arg(0, "main")
	if s.sessions[name] == nil {
		s.sessions[name] = s.session()
	}
	_, err := s.sessions[name].ExecContext(s.ctx, st.body)
	s.must(err)
}

// config
func (s *script) writeConfig(st step) { s.configure(st.body) }

// http STATUS METHOD PATH
func (s *script) request(st step) {
	status, body, err := s.engine.Do(s.ctx, st.args[1], st.args[2], []byte(st.body))
	s.must(err)
	if want := s.number(st.args[0]); status != want {
		s.failf("status %d, want %d: %s", status, want, body)
	}
	s.stdout, s.stderr = string(body), ""
}

// tidemark ARG...
func (s *script) invoke(st step) {
	result := s.tidemark(st.args...)
	s.stdout, s.stderr = result.Stdout, result.Stderr
}

// exit STATUS ARG...
func (s *script) invokeExpecting(st step) {
	result, err := s.cli.Run(s.ctx, st.args[1:]...)
	if want := s.number(st.args[0]); err != nil || result.ExitCode != want {
		s.failf("exit status %d, want %d (error: %v)\n%s", result.ExitCode, want, err, abridge(result.Stderr))
	}
	s.stdout, s.stderr = result.Stdout, result.Stderr
}

// start [NAME [FLAG...]]
func (s *script) startProcess(st step) {
	name := st.arg(0, "main")
	if s.processes[name] != nil {
		s.failf("%s is running already", name)
	}
	s.processes[name] = s.start(append([]string{"run"}, st.args[min(1, len(st.args)):]...)...)
}

// stop [NAME]
func (s *script) stopProcess(st step) { s.endProcess(st, (*daemon).stop) }

// kill [NAME]
func (s *script) killProcess(st step) { s.endProcess(st, (*daemon).kill) }

func (s *script) endProcess(st step, end func(*daemon)) {
	name := st.arg(0, "main")
	d := lookUp(s, "process", s.processes, name)
	end(d)
	delete(s.processes, name)
	s.stdout, s.stderr = "", d.Log()
}

// wait
func (s *script) barrier(step) { s.wait() }

var queryTargets = map[string]*regexp.Regexp{"scan": scanQuery, "read": readQuery, "fence": fenceQuery}

// trap NAME TARGET ACTION [OPTION=VALUE...]
func (s *script) armTrap(st step) {
	name, target, action := st.args[0], st.args[1], st.args[2]
	options := map[string]string{"skip": "0", "times": "0"}
	if target == "bulk" {
		options["status"], options["id"] = "0", ""
	}
	for _, arg := range st.args[3:] {
		key, value, _ := strings.Cut(arg, "=")
		lookUp(s, "option", options, key)
		options[key] = value
	}
	skip, times := s.number(options["skip"]), s.number(options["times"])
	if target == "bulk" {
		s.namedTraps[name] = s.trapBulk(searchproxy.Rule{
			Action: searchproxy.Action(action), ID: options["id"], Status: s.number(options["status"]), Skip: skip, Times: times,
		})
		return
	}
	s.namedTraps[name] = s.trapQuery(mysqlproxy.Rule{
		Action: mysqlproxy.Action(action), Match: lookUp(s, "target", queryTargets, target), Skip: skip, Times: times,
	})
}

// await NAME [TIMES]
func (s *script) awaitTrap(st step) {
	s.must(lookUp(s, "trap", s.namedTraps, st.args[0]).Await(s.ctx, s.number(st.arg(1, "1"))))
}

// release NAME
func (s *script) releaseTrap(st step) { lookUp(s, "trap", s.namedTraps, st.args[0]).Release() }
