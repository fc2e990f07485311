package workers

import "time"

// alarm is a timer that is set at most once at a time. It needs the group's lock.
type alarm struct {
	ring  func()
	timer *time.Timer
	isSet bool
}

// init makes the alarm call fn under the group's lock, and then see to it that what is ready has a searcher.
func (a *alarm) init(g *Group, fn func()) {
	a.ring = func() {
		g.mu.Lock()
		a.isSet = false
		fn()
		g.mu.Unlock()
		g.Notify()
	}
}

// set calls ring after d, unless the alarm is set already.
func (a *alarm) set(d time.Duration) {
	switch {
	case a.isSet:
	case a.timer == nil:
		a.timer = time.AfterFunc(d, a.ring)
	default:
		a.timer.Reset(d)
	}
	a.isSet = true
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
