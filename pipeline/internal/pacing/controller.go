package pacing

import (
	"slices"
	"time"
)

const (
	// firstWindow leaves the index all its threads but one, whatever its size.
	firstWindow window = 1
	// leastWindow is the floor, by which every job ends.
	leastWindow window = 1.0 / 8

	// The window is halved if users wait more than painful times as long as at rest, and may grow below harmless.
	painful  = 1.8
	harmless = 1.25
	// negligible is added to both times, since nobody feels a fraction of it.
	negligible = 500 * time.Microsecond

	// Jobs rest for one step, so that the times at rest are known: first after a short job would have ended.
	// At the floor they rest sooner, since the users may be slow for other reasons than they were.
	stepsBeforeFirstRest = 3
	stepsBetweenRests    = 60
	stepsAtFloor         = 5
	// mostCalmNeeded bounds how many harmless steps it takes to try a window again that has hurt.
	mostCalmNeeded = 64
	// leastTimings is how many a step needs to say anything.
	leastTimings = 3
)

// signal is something whose time shows a queue.
type signal int

const (
	liveChanges signal = iota
	searches
	// batches are the jobs' own. They show the engine's queue of writes, which through Kafka nothing else does.
	batches
	signals
)

// timings are those of one step.
type timings [signals][]time.Duration

// waits has a time for each signal, or zero if it is not known.
type waits [signals]time.Duration

func (ts *timings) add(s signal, took time.Duration) {
	if len(ts[s]) < mostTimings {
		ts[s] = append(ts[s], took)
	}
}

// typical returns the medians, which one pause of a server does not move.
func (ts *timings) typical() (medians waits) {
	for s, took := range ts {
		if len(took) >= leastTimings {
			slices.Sort(took)
			medians[s] = took[len(took)/2] + negligible
		}
	}
	return medians
}

// controller decides the window from one step to the next. It does no I/O, and knows no clock.
type controller struct {
	most, window window
	// atRest has the users' shortest waits since jobs last rested, and a batch's time when it last had no other beside it.
	// untilRest is zero while jobs rest.
	atRest    waits
	untilRest int
	// calm counts the harmless steps in a row, and hurt the painful ones.
	calm, hurt int
	// tooWide is the last window that hurt. It takes calmNeeded harmless steps to try it again.
	tooWide    window
	calmNeeded int
}

func newController(most window) controller {
	return controller{most: most, window: unlimited, untilRest: stepsBeforeFirstRest, tooWide: unlimited, calmNeeded: 1}
}

// allowed is the window of the present step.
func (c *controller) allowed() window {
	if c.untilRest == 0 {
		return 0
	}
	return c.window
}

// meetUsers is for each sign of them.
func (c *controller) meetUsers() {
	if c.window == unlimited {
		c.window = firstWindow
	}
}

// loseUsers is for a step with nobody to spare.
func (c *controller) loseUsers() { *c = newController(c.most) }

// loseJobs is for a step with users and no job. The next job does not inherit a window that may be long out of date.
func (c *controller) loseJobs() {
	c.loseUsers()
	c.meetUsers()
}

// step takes the waits of a step with both users and jobs. A window that held no job back proves nothing of a wider one.
func (c *controller) step(now waits, heldBack bool) {
	if c.untilRest == 0 {
		now[batches] = c.atRest[batches]
		c.atRest, c.untilRest = now, stepsBetweenRests
		return
	}
	c.untilRest--
	c.learn(now)
	switch slowdown, known := c.slowdown(now); {
	case !known:
	case slowdown > painful:
		c.narrow()
	case slowdown < harmless && (heldBack || c.window < firstWindow):
		c.widen()
	default:
		c.calm, c.hurt = 0, 0
	}
}

// learn corrects the times at rest. Merges that a job has caused go on while it rests, so those may be too long.
func (c *controller) learn(now waits) {
	for s, took := range now[:batches] {
		if took > 0 {
			c.atRest[s] = min(c.atRest[s], took)
		}
	}
	if c.window <= firstWindow && now[batches] > 0 {
		c.atRest[batches] = now[batches]
	}
}

// slowdown is that of the signal which has suffered most. It is not known from the jobs' batches alone.
func (c *controller) slowdown(now waits) (worst float64, known bool) {
	for s, atRest := range c.atRest {
		if atRest > 0 && now[s] > 0 {
			worst, known = max(worst, float64(now[s])/float64(atRest)), known || signal(s) != batches
		}
	}
	return worst, known
}

// narrow idles jobs only after a second painful step, since one is often a merge's or a neighbour's doing.
func (c *controller) narrow() {
	c.calm = 0
	c.hurt++
	if c.window <= firstWindow && c.hurt < 2 {
		return
	}
	if c.window == leastWindow {
		c.untilRest = min(c.untilRest, stepsAtFloor)
		return
	}
	if c.window == c.tooWide {
		c.calmNeeded = min(2*c.calmNeeded, mostCalmNeeded)
	} else {
		c.tooWide, c.calmNeeded = c.window, 2
	}
	c.window, c.hurt = max(c.window/2, leastWindow), 0
	if c.window > 1 {
		c.window = window(int(c.window))
	}
}

func (c *controller) widen() {
	c.hurt = 0
	c.calm++
	wider := min(2*c.window, c.window+1, c.most)
	if wider >= c.tooWide && c.calm < c.calmNeeded {
		return
	}
	if c.window >= c.tooWide {
		c.tooWide = unlimited
	}
	c.window, c.calm = wider, 0
}
