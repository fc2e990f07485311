package xsync

// Signal wakes the goroutines that wait for a condition. A waiter arms it and then tests the
// condition; whoever makes the condition true does so and then notifies. All waiters share one
// channel, which notifying closes and discards, so a signal that nobody waits on costs one word
// and one load.
type Signal struct{ ch Pointer[chan struct{}] }

// Armed reports whether anybody may be waiting.
func (s *Signal) Armed() bool { return s.ch.Load() != nil }

// Arm returns a channel that the next Notify closes.
func (s *Signal) Arm() <-chan struct{} {
	for {
		if ch := s.ch.Load(); ch != nil {
			return *ch
		}
		if ch := make(chan struct{}); s.ch.CompareAndSwap(nil, &ch) {
			return ch
		}
	}
}

// Notify wakes the waiters.
func (s *Signal) Notify() {
	if s.Armed() {
		if ch := s.ch.Swap(nil); ch != nil {
			close(*ch)
		}
	}
}
