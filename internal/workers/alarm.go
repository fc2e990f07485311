package workers

import "time"

// alarm is a timer that is set at most once at a time. It needs the group's lock.
type alarm struct {
	ring  func() // must call rang
	timer *time.Timer
	isSet bool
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

func (a *alarm) rang() { a.isSet = false }

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
