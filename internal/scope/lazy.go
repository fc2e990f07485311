package scope

import (
	"context"

	"github.com/threadpool/threadpool/internal/xsync"
)

// Lazy is a scope that is made only when somebody asks for it.
type Lazy struct {
	made  xsync.Pointer[Scope]
	ended xsync.Bool
}

// Get returns the scope, and on the first call makes it as Scope.Init would. Every call must pass the same arguments.
func (l *Lazy) Get(values context.Context, parent *Scope) *Scope {
	if l.made.Load() == nil {
		l.made.CompareAndSwap(nil, &Scope{values: values, parent: parent})
	}
	s := l.made.Load()
	if l.ended.Load() {
		s.End()
	}
	return s
}

// End ends the scope.
func (l *Lazy) End() {
	l.ended.Store(true)
	if s := l.made.Load(); s != nil {
		s.End()
	}
}
