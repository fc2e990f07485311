// Package config holds what a pool is made from, and checks it.
package config

import (
	"slices"
	"time"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/osthread"
	"github.com/threadpool/threadpool/priority"
)

const (
	// DefaultMax is the maximum number of workers unless another is given.
	DefaultMax = 500

	maxWorkersLimit    = 1 << 20
	defaultIdleTimeout = 10 * time.Second
)

// Option is the interface behind the public option types. Its method is unexported, so that the public type can hide it.
type Option interface{ apply(*Config) error }

// Setter is an Option that sets part of a Config, or says what is wrong with its argument.
type Setter func(*Config) error

func (set Setter) apply(c *Config) error { return set(c) }

// Config is what a pool is made from. Zero stands for "not given".
type Config struct {
	Own
	Min, Max    int
	MinGiven    bool
	IdleTimeout time.Duration

	Pinned bool
	CPUs   []int
	Inits  []func() error
	Exits  []func()

	Serial     bool
	Wait, Wake func() // the event loop

	// No option sets these.
	Shared bool         // the default pool
	Go     func(func()) // runs a function on a new pinned thread
}

// Own is the part of a Config that a limited pool can set for itself.
type Own struct {
	Name          string
	HasQueueLimit bool
	QueueLimit    int
	Share         int
	Observer      func(Observation)
	OnPanic       func(error)
}

// Observation has the fields of pool.Observation, which explains them.
type Observation struct {
	Pool        string
	Priority    priority.Level
	Waited, Ran time.Duration
	Panicked    bool
}

// Make applies options to base, checks that they agree, and fills in the
// defaults.
func Make[O Option](base Config, opts []O) (*Config, error) {
	c := &base
	for i, opt := range opts {
		if err := apply(c, i, opt); err != nil {
			return nil, err
		}
	}
	switch {
	case c.Share != 0:
		return nil, errs.Invalid("WithShare(%d) is for limited pools", c.Share)
	case c.Serial && c.MinGiven && c.Min != 1:
		return nil, errs.Invalid("WithMinWorkers(%d): a serial pool has one worker", c.Min)
	case c.Serial && c.Max > 1:
		return nil, errs.Invalid("WithMaxWorkers(%d): a serial pool has one worker", c.Max)
	case c.Serial:
		c.Pinned, c.Max = true, 1
	case c.Wait != nil:
		return nil, errs.Invalid("WithEventLoop is for serial pools")
	case c.Max == 0:
		c.Max = max(c.Min, DefaultMax)
	case c.Min > c.Max:
		return nil, errs.Invalid("WithMinWorkers(%d) exceeds WithMaxWorkers(%d)", c.Min, c.Max)
	}
	if c.IdleTimeout == 0 && !c.Pinned {
		c.IdleTimeout = defaultIdleTimeout
	}
	if cpus := c.CPUs; cpus != nil {
		c.Inits = slices.Insert(c.Inits, 0, func() error { return osthread.SetAffinity(cpus) })
	}
	if c.Go == nil {
		c.Go = osthread.Go
	}
	return c, nil
}

func apply(c *Config, i int, opt Option) error {
	if opt == nil {
		return errs.Invalid("option %d is nil", i)
	}
	return opt.apply(c)
}

// Apply applies options of another kind, which are functions.
func Apply[T any, O ~func(*T) error](to *T, opts []O) error {
	for i, opt := range opts {
		if opt == nil {
			return errs.Invalid("option %d is nil", i)
		}
		if err := opt(to); err != nil {
			return err
		}
	}
	return nil
}

// ForLimited applies options to what a limited pool inherits from its parent.
func ForLimited[O Option](parent *Own, opts []O) (*Own, error) {
	if len(opts) == 0 && !parent.HasQueueLimit && parent.Share == 0 {
		return parent, nil
	}
	c := &Config{Name: parent.Name, Observer: parent.Observer, OnPanic: parent.OnPanic}
	for i, opt := range opts {
		if err := apply(c, i, opt); err != nil {
			return nil, err
		}
		if c.MinGiven || c.Max != 0 || c.IdleTimeout != 0 || c.Pinned || c.Wait != nil {
			return nil, errs.Invalid("option %d concerns workers, and a limited pool has none of its own", i)
		}
	}
	own := c.Own
	return &own, nil
}

// CheckMin says what is wrong with n as a minimum number of workers.
func CheckMin(n int) error { return checkWorkers("minimum", n, 0) }

// CheckMax says what is wrong with n as a maximum number of workers.
func CheckMax(n int) error { return checkWorkers("maximum", n, 1) }

func checkWorkers(bound string, n, least int) error {
	if n < least || n > maxWorkersLimit {
		return errs.Invalid("a %s of %d workers is outside %d to %d", bound, n, least, maxWorkersLimit)
	}
	return nil
}
