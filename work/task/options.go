package task

import (
	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
)

// Option configures a [Group], a loop or a [Map]. A bad one is that call's error, which matches pool.ErrInvalid, and
// nothing runs. Win32 has no counterpart.
type Option func(*options) error

type options struct {
	limit int // or 0
	skip  bool
}

// WithLimit lets at most n functions run at once, where n is at least 1. For a [Group] it is errgroup's SetLimit: while n
// are unfinished, Go waits and TryGo reports false. The pool's maximum applies as well.
func WithLimit(n int) Option {
	return func(o *options) error {
		if n < 1 {
			return errs.Invalid("WithLimit(%d): must be at least 1", n)
		}
		o.limit = n
		return nil
	}
}

// WithSkip makes a [Group] drop the functions that have not started once it has failed or its context has ended. They count
// as cancelled, Wait needs no worker for them, and a defer in one never runs. Go then drops its function, even while it
// waits, and TryGo reports false. Loops and [Map] always skip.
func WithSkip() Option {
	return func(o *options) error {
		o.skip = true
		return nil
	}
}

func (o *options) apply(opts []Option) error { return config.Apply(o, opts) }
