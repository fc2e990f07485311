package task

import (
	"context"
	"errors"
	"sync"

	"github.com/threadpool/threadpool/pool"
)

// failure keeps the error of a group or a loop: the first, except that one which only reports the end of the
// functions' context gives way to one that does not.
type failure struct {
	mu      sync.Mutex
	err     error
	onlyEnd bool // err only reports the context's end
}

// record keeps err if it is the first error, or takes the place of the first. The functions' context is own, and is derived
// from parent. If kept has ended, its error and cause are joined to err.
func (f *failure) record(kept, parent, own context.Context, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, panicked := errors.AsType[*pool.PanicError](err)
	onlyEnd := (reportsEnd(own, err) || reportsEnd(parent, err)) && !panicked // a parent ends a moment before its children
	if f.err != nil && (onlyEnd || !f.onlyEnd) {
		return
	}
	f.err, f.onlyEnd = err, onlyEnd
	if cause := context.Cause(kept); !onlyEnd && cause != nil && !errors.Is(err, cause) {
		f.err = errors.Join(cause, err) // a function may have returned the cause too
	}
	if ended := kept.Err(); ended != nil && !errors.Is(f.err, ended) {
		f.err = errors.Join(ended, f.err)
	}
}

// reportsEnd reports whether ctx has ended, and err is its error or its cause.
func reportsEnd(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}

func (f *failure) first() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}
