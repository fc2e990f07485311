package pool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

const mostWorkers = 1 << 20

// wantInvalid fails the test unless err is ErrInvalid and holds each word of mentions.
func wantInvalid(t *testing.T, err error, mentions string) {
	t.Helper()
	testkit.Is(t, err, pool.ErrInvalid)
	for word := range strings.FieldsSeq(mentions) {
		if !strings.Contains(fmt.Sprint(err), word) {
			t.Errorf("error %q does not mention %q", err, word)
		}
	}
}

func TestBadOptionsAreInvalidAndNamed(t *testing.T) {
	for mentions, opts := range map[string][]pool.Option{
		"WithMaxWorkers 0":       {pool.WithMaxWorkers(0)},
		"WithMaxWorkers -1":      {pool.WithMaxWorkers(-1)},
		"WithMaxWorkers 1048577": {pool.WithMaxWorkers(mostWorkers + 1)},
		"WithMinWorkers -1":      {pool.WithMinWorkers(-1)},
		"WithMinWorkers 1048577": {pool.WithMinWorkers(mostWorkers + 1)},
		"WithIdleTimeout -1s":    {pool.WithIdleTimeout(-time.Second)},
		"WithQueueLimit -1":      {pool.WithQueueLimit(-1)},
		"WithPanicHandler nil":   {pool.WithPanicHandler(nil)},
		"WithThreadInit nil":     {pool.WithThreadInit(nil)},
		"WithThreadExit nil":     {pool.WithThreadExit(nil)},
		"WithCPUs":               {pool.WithCPUs()},
		"WithCPUs -1":            {pool.WithCPUs(0, -1)},
		"New nil":                {nil},
		"New 3 2":                {pool.WithMinWorkers(3), pool.WithMaxWorkers(2)},
		"New 4 5":                {pool.WithMaxWorkers(4), pool.WithMinWorkers(5)},
	} {
		p, err := pool.New(opts...)
		wantInvalid(t, err, mentions)
		if p != nil {
			t.Errorf("%s: New returned a pool", mentions)
		}
	}
}

func TestBadArgumentsAreInvalidAndChangeNothing(t *testing.T) {
	each(t, allKinds, 2, func(t *testing.T, p *pool.Pool) {
		limitTo := func(n int) error { _, err := p.Limited(n); return err }
		before := p.Stats()
		for mentions, err := range map[string]error{
			"Submit nil":            p.Submit(nil),
			"SubmitPriority nil":    p.SubmitPriority(priority.High, nil),
			"SubmitPriority 2":      p.SubmitPriority(2, nop),
			"SubmitPriority -2":     p.SubmitPriority(-2, nop),
			"SubmitContext nil":     p.SubmitContext(t.Context(), priority.Low, nil),
			"SubmitContext 127":     p.SubmitContext(t.Context(), 127, nop),
			"SetMaxWorkers 0":       p.SetMaxWorkers(0),
			"SetMaxWorkers 1048577": p.SetMaxWorkers(mostWorkers + 1),
			"SetMinWorkers -1":      p.SetMinWorkers(-1),
			"SetMinWorkers 1048577": p.SetMinWorkers(mostWorkers + 1),
			"Limited 0":             limitTo(0),
			"Limited 1048577":       limitTo(mostWorkers + 1),
		} {
			wantInvalid(t, err, mentions)
		}
		equal(t, "stats", p.Stats(), before)
	})
}

func TestErrorsAreDistinct(t *testing.T) {
	all := []error{
		pool.ErrClosed, pool.ErrInvalid, pool.ErrQueueFull, pool.ErrThreadLimit,
		pool.ErrDeadlock, pool.ErrCanceled, pool.ErrGoexit,
	}
	for i, a := range all {
		for j, b := range all {
			if errors.Is(a, b) != (i == j) {
				t.Errorf("errors.Is(%q, %q) = %t", a, b, i != j)
			}
		}
	}
}

func TestZeroPoolIsInvalid(t *testing.T) {
	var p pool.Pool
	_, cancelErr := p.CancelPending()
	_, limitErr := p.Limited(1)
	for call, err := range map[string]error{
		"Submit": p.Submit(nop), "SubmitContext": p.SubmitContext(t.Context(), 0, nop),
		"SetMinWorkers": p.SetMinWorkers(1), "SetMaxWorkers": p.SetMaxWorkers(1),
		"Wait": p.Wait(t.Context()), "Close": p.Close(), "CancelPending": cancelErr, "Limited": limitErr,
	} {
		wantInvalid(t, err, call)
	}
	equal(t, "stats", p.Stats(), pool.Stats{})
	testkit.Is(t, context.Cause(p.Context()), pool.ErrInvalid)
}

func TestLimitedPoolsNest64Deep(t *testing.T) {
	p := plain(t, 1)
	for range 64 {
		p = limit(t, p, 1)
	}
	meet(t, p, 1, nop)
	_, err := p.Limited(1)
	wantInvalid(t, err, "65 deep")
}
