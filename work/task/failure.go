package task

import (
	"context"
	"errors"
	"sync"
)

// failure keeps the first error of a group or a loop.
type failure struct {
	mu  sync.Mutex
	err error
}

// record keeps err if it is the first. If ctx had already ended, it keeps that too.
func (f *failure) record(ctx context.Context, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return
	}
	f.err = err
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		f.err = errors.Join(ended, err)
	}
}

// result returns the first error, or else ctx's.
func (f *failure) result(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return f.err
	}
	return ctx.Err()
}
