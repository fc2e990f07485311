package signal

import (
	"sync"
	"sync/atomic"
)

// blocking is a watch on something that only a goroutine can wait for.
type blocking struct {
	poll      func() bool // takes a signal that is there, even after interrupt
	wait      func() bool // takes a signal, or returns false after interrupt
	interrupt func()
	dispose   func()

	mu       sync.Mutex // keeps interrupt from being called after dispose
	disposed bool
	expired  atomic.Bool
	ended    chan struct{} // nil without a goroutine
}

func (b *blocking) Start(fire func()) {
	if b.poll() {
		b.end()
		fire()
		return
	}
	b.ended = make(chan struct{})
	go func() {
		defer close(b.ended)
		signalled := b.wait() || b.expired.Load() && b.poll()
		b.end()
		if signalled {
			fire()
		}
	}()
}

func (b *blocking) Stop() {
	if b.ended == nil {
		b.end()
		return
	}
	b.mu.Lock()
	if !b.disposed {
		b.interrupt()
	}
	b.mu.Unlock()
	<-b.ended
}

func (b *blocking) expire() {
	b.expired.Store(true)
	b.Stop()
}

func (b *blocking) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.disposed && b.dispose != nil {
		b.dispose()
	}
	b.disposed = true
}

// Chan returns a source that is signalled by a receive from ch.
func Chan(ch <-chan struct{}) Source {
	if ch == nil {
		return nil
	}
	return func() (Watch, error) {
		stop := make(chan struct{})
		return &blocking{
			poll: func() bool {
				select {
				case <-ch:
					return true
				default:
					return false
				}
			},
			wait: func() bool {
				select {
				case <-ch:
					return true
				case <-stop:
					return false
				}
			},
			interrupt: func() { close(stop) },
		}, nil
	}
}

// past returns a watch on something that has already happened.
func past() Watch { return &blocking{poll: func() bool { return true }} }
