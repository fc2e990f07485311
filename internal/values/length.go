package values

import "time"

// runTime is how long a run of small steps should last: long beside the cost of taking it, and short beside what
// an idle core will wait.
const runTime = 20 * time.Microsecond

// runLength says how many steps a worker should take at a time. That is 1 at first, and grows only while they
// prove quick.
type runLength struct {
	steps int
	since time.Duration
}

// next returns the length of the next run, which starts now. The last had done steps, if there was one.
func (l *runLength) next(now time.Duration, done, most int) int {
	switch took := now - l.since; {
	case l.steps == 0:
		l.steps = 1
	case took < runTime*time.Duration(done)/time.Duration(l.steps):
		l.steps = min(l.steps, most/4) * 4
	case took > 4*runTime:
		l.steps = min(max(int(int64(done)*int64(runTime)/int64(took)), 1), l.steps)
	}
	l.since = now
	return l.steps
}
