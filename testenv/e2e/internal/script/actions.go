package script

import (
	"regexp"
	"strings"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// sql [SESSION]
func (s *Script) runSQL(st Step) {
	name := st.arg(0, "main")
	if s.sessions[name] == nil {
		s.sessions[name] = s.Session()
	}
	_, err := s.sessions[name].ExecContext(s.Ctx, st.Body)
	s.Must(err)
}

// config
func (s *Script) writeConfig(st Step) { s.Configure(st.Body) }

// http STATUS METHOD PATH
func (s *Script) request(st Step) {
	status, body, err := s.Engine.Do(s.Ctx, st.Args[1], st.Args[2], []byte(st.Body))
	s.Must(err)
	if want := s.number(st.Args[0]); status != want {
		s.Failf("status %d, want %d: %s", status, want, body)
	}
	s.stdout, s.stderr = string(body), ""
}

// tidemark ARG...
func (s *Script) invoke(st Step) {
	result := s.Tidemark(st.Args...)
	s.stdout, s.stderr = result.Stdout, result.Stderr
}

// exit STATUS ARG...
func (s *Script) invokeExpecting(st Step) {
	result, err := s.CLI.Run(s.Ctx, st.Args[1:]...)
	if want := s.number(st.Args[0]); err != nil || result.ExitCode != want {
		s.Failf("exit status %d, want %d (error: %v)\n%s", result.ExitCode, want, err, rig.Abridge(result.Stderr))
	}
	s.stdout, s.stderr = result.Stdout, result.Stderr
}

// start [NAME [FLAG...]]
func (s *Script) startProcess(st Step) {
	name := st.arg(0, "main")
	if s.processes[name] != nil {
		s.Failf("%s is running already", name)
	}
	s.processes[name] = s.Start(append([]string{"run"}, st.Args[min(1, len(st.Args)):]...)...)
}

// stop [NAME]
func (s *Script) stopProcess(st Step) { s.endProcess(st, (*rig.Daemon).MustStop) }

// kill [NAME]
func (s *Script) killProcess(st Step) { s.endProcess(st, (*rig.Daemon).MustKill) }

func (s *Script) endProcess(st Step, end func(*rig.Daemon)) {
	name := st.arg(0, "main")
	d := lookUp(s, "process", s.processes, name)
	end(d)
	delete(s.processes, name)
	s.stdout, s.stderr = "", d.Log()
}

// wait
func (s *Script) barrier(Step) { s.Wait() }

var queryTargets = map[string]*regexp.Regexp{"scan": rig.ScanQuery, "read": rig.ReadQuery, "fence": rig.FenceQuery}

// trap NAME TARGET ACTION [OPTION=VALUE...]
func (s *Script) armTrap(st Step) {
	name, target, action := st.Args[0], st.Args[1], st.Args[2]
	options := map[string]string{"skip": "0", "times": "0"}
	if target == "bulk" {
		options["status"], options["id"] = "0", ""
	}
	for _, arg := range st.Args[3:] {
		key, value, _ := strings.Cut(arg, "=")
		lookUp(s, "option", options, key)
		options[key] = value
	}
	skip, times := s.number(options["skip"]), s.number(options["times"])
	if target == "bulk" {
		s.namedTraps[name] = s.TrapBulk(searchproxy.Rule{
			Action: searchproxy.Action(action), ID: options["id"], Status: s.number(options["status"]), Skip: skip, Times: times,
		})
		return
	}
	s.namedTraps[name] = s.TrapQuery(mysqlproxy.Rule{
		Action: mysqlproxy.Action(action), Match: lookUp(s, "target", queryTargets, target), Skip: skip, Times: times,
	})
}

// await NAME [TIMES]
func (s *Script) awaitTrap(st Step) {
	s.Must(lookUp(s, "trap", s.namedTraps, st.Args[0]).Await(s.Ctx, s.number(st.arg(1, "1"))))
}

// release NAME
func (s *Script) releaseTrap(st Step) { lookUp(s, "trap", s.namedTraps, st.Args[0]).Release() }

// logs NAME TEXT
func (s *Script) awaitLog(st Step) {
	lookUp(s, "process", s.processes, st.Args[0]).UntilLogged(st.Args[1], 1)
}
