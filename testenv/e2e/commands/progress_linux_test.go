package commands

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestProgressBarOnATerminal(t *testing.T) {
	// One line, drawn over itself, with the rows done, the rate and the time left.
	bar := regexp.MustCompile(`\r[^\r\n]*[1-9][\d,]*[^\r\n]*[1-9][\d,]* rows/s[^\r\n]*\d[hms] left[^\r\n]*\r[^\n]`)
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		slowSnapshot(r)
		screen, terminal := openTerminal(r)
		onTerminal := r.CLI
		onTerminal.Stderr = terminal
		onTerminal.Env = append(onTerminal.Env, "TERM=xterm")
		r.StartWith(onTerminal, "run")

		deadline, _ := r.Ctx.Deadline()
		r.Must(screen.SetReadDeadline(deadline))
		var shown []byte
		for chunk := make([]byte, 4096); !bar.Match(shown); {
			n, err := screen.Read(chunk)
			if err != nil {
				r.Failf("%v; nothing matches %s in %q", err, bar, shown)
			}
			shown = append(shown, chunk[:n]...)
		}
	})
}

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(r *rig.Rig) (screen, terminal *os.File) {
	r.Helper()
	// Non-blocking, so that reads can have a deadline.
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	r.Must(err)
	screen = os.NewFile(uintptr(fd), "/dev/ptmx")
	r.Must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	r.Must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 140}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	r.Must(err)
	terminal, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.Must(err)
	r.AtEnd(func(context.Context) error { return errors.Join(terminal.Close(), screen.Close()) })
	return screen, terminal
}
