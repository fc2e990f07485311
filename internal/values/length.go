package values

import "time"

// runTime is how long a run of small steps should last: long beside the cost of taking it, and short beside what
// an idle core will wait.
const runTime = 20 * time.Microsecond

// RunLength says how many steps a worker should take at a time. That is 1 at first, and grows only while they
// prove quick.
type RunLength struct {
	steps int
	since time.Duration
}

// Next returns the length of the next run, which starts now. The last had done steps, if there was one.
func (l *RunLength) Next(now time.Duration, done, most int) int {
	switch took := now - l.since; {
	case l.steps == 0:
		l.steps = 1
	case took < runTime*time.Duration(done)/time.Duration(l.steps):
		l.steps = min(4*l.steps, most)
	case took > 4*runTime:
		l.steps = min(max(int(int64(done)*int64(runTime)/int64(took)), 1), l.steps)
	}
	l.since = now
	return l.steps
}
