package values

import "time"

// runTime is how long a run of small steps should last: long beside the cost of taking it, and short beside what
// an idle core will wait.
const runTime = 20 * time.Microsecond

// runLength says how many steps a worker should take at a time. That is 1 at first, and grows only while they prove quick.
type runLength struct {
	steps int
	least int // fewer are not worth splitting among workers
	since time.Duration
}

// learn sets the length of the run that starts now, from how long the last took for its done steps. The length grows to no
// more than factor times done, and never exceeds most.
func (l *runLength) learn(now time.Duration, done, factor, most int) {
	fit := int64(1) // how many steps fit in runTime
	if l.steps != 0 {
		fit = int64(done) * int64(runTime) / int64(max(now-l.since, 1))
	}
	l.steps = int(max(min(fit, max(int64(done)*int64(factor), int64(l.steps)), int64(most)), 1))
	l.least, l.since = int(min(fit/8, int64(l.steps))), now
}

// tiny reports whether the steps have proved to take well under a microsecond each.
func (l *runLength) tiny() bool { return l.least >= 4 }
