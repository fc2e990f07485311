// Package scope has scopes: things that end once, and at the latest with their parent.
//
// A parent refers to a child only while somebody listens to the child, so a scope that nobody uses
// any more is collected although it has not ended. A context.WithCancel would stay in its parent.
package scope

import (
	"context"
	"sync"
	"time"

	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

// Scope ends once, and then calls its listeners. A nil one never ends. It is a context.Context once Init has given it values.
type Scope struct {
	parent *Scope
	values context.Context
	ended  xsync.Bool

	mu        xsync.Mutex // is taken before the parent's
	listeners list.List[func()]
	link      *Listener // in the parent, while there are listeners
	done      chan struct{}
	closer    *doneChannel // closes done once

	belowMu sync.Mutex              // not xsync's, since the runtime's cleanup goroutine takes it
	below   list.List[*doneChannel] // of all the scopes below it
}

// Listener holds a function to call when a scope ends.
type Listener = list.Node[func()]

// Init gives the scope a parent, which may be nil, and the values that it has as a context. If values can end, the caller must
// call End when it does.
func (s *Scope) Init(values context.Context, parent *Scope) { s.parent, s.values = parent, values }

// Ended reports whether s, or a scope above it, has ended.
func (s *Scope) Ended() bool {
	for ; s != nil; s = s.parent {
		if s.ended.Load() {
			return true
		}
	}
	return false
}

// End ends the scope, and calls its listeners with no lock held. Each is called at most once.
func (s *Scope) End() {
	s.ended.Store(true)
	s.closeDone()
	s.closeBelow()
	for l := s.first(); l != nil; l = s.first() {
		if s.Remove(l) {
			l.Value()
		}
	}
}

func (s *Scope) first() *Listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listeners.Front()
}

// Add makes l listen, and reports false if it is too late. The scope keeps l alive until Remove.
func (s *Scope) Add(l *Listener) bool {
	if s == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Ended() {
		return false
	}
	if s.link == nil && s.parent != nil {
		link := &Listener{Value: s.End}
		if !s.parent.Add(link) {
			return false
		}
		s.link = link
	}
	s.listeners.PushBack(l)
	return true
}

// Remove stops l from listening, and reports whether it was. If so, it will not be called.
func (s *Scope) Remove(l *Listener) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	removed := s.listeners.Remove(l)
	if s.link != nil && s.listeners.Front() == nil {
		s.parent.Remove(s.link)
		s.link = nil
	}
	return removed
}

// Deadline is part of context.Context.
func (s *Scope) Deadline() (time.Time, bool) { return s.values.Deadline() }

// Value is part of context.Context.
func (s *Scope) Value(key any) any { return s.values.Value(key) }

// Err is part of context.Context.
func (s *Scope) Err() error {
	if err := s.values.Err(); err != nil {
		s.ended.Store(true)
		s.closeDone()
		return err
	}
	if !s.Ended() {
		return nil
	}
	s.closeDone() // Done must agree, though the parent may not have got round to its listeners
	return context.Canceled
}

// AfterFunc lets package context derive from s without starting a goroutine.
func (s *Scope) AfterFunc(fn func()) (stop func() bool) {
	l := &Listener{Value: fn}
	if !s.Add(l) {
		go fn() // package context holds a lock that fn takes
	}
	return func() bool { return s.Remove(l) }
}

// Done is part of context.Context.
func (s *Scope) Done() <-chan struct{} {
	s.mu.Lock()
	if s.done == nil {
		s.done = make(chan struct{})
		s.closer = s.newDoneChannel(s.done)
	}
	done := s.done
	s.mu.Unlock()
	if s.Ended() {
		s.closeDone()
	}
	return done
}

func (s *Scope) closeDone() {
	s.mu.Lock()
	done, closer := s.done, s.closer
	s.mu.Unlock()
	if done != nil {
		closer.close(done)
	}
}
