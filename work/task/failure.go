package task

import (
	"context"
	"errors"
	"sync"

	"github.com/threadpool/threadpool/pool"
)

// failure keeps the error of a group or a loop: the first, except that one which only echoes the end of the
// functions' context gives way to one that does not.
type failure struct {
	mu   sync.Mutex
	err  error
	echo bool
}

// record offers it err. The functions' context is own, and is derived from parent. If kept has ended, its error and cause are
// kept beside err.
func (f *failure) record(kept, parent, own context.Context, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, panicked := errors.AsType[*pool.PanicError](err)
	echo := (echoes(own, err) || echoes(parent, err)) && !panicked // a parent ends a moment before its children
	if f.err != nil && (echo || !f.echo) {
		return
	}
	f.err, f.echo = err, echo
	if cause := context.Cause(kept); !echo && cause != nil && !errors.Is(err, cause) {
		f.err = errors.Join(cause, err) // a function may have returned the cause too
	}
	if ended := kept.Err(); ended != nil && !errors.Is(f.err, ended) {
		f.err = errors.Join(ended, f.err)
	}
}

func echoes(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}

func (f *failure) first() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}
