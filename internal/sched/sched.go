// Package sched runs callbacks: it has the worker's loop, and the frame in which a callback runs. The pools that
// they come from are package tree's.
//
// The layers above add kinds of callback through three seams: a [Source] for a backlog, an [Owner] that
// hears of a callback's end, and an [Idler] for a worker with other duties.
package sched

import (
	"sync"

	"github.com/threadpool/threadpool/internal/config"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/runq"
	"github.com/threadpool/threadpool/internal/tree"
	"github.com/threadpool/threadpool/priority"
)

// Job is a callback as a queue holds it.
type Job interface{ Run(*Frame) }

// A struct that Job refers to must spell these out: a cycle through an alias can crash the compiler of Go 1.26.
//
//nolint:revive // these are the types of packages tree and runq, which explain them
type (
	Pool      = tree.Pool[Job]
	Queue     = runq.Queue[Job]
	Entry     = runq.Entry[Job]
	Place     = runq.Place[Job]
	Source    = runq.Source[Job]
	Claim     = runq.Claim[Job]
	Discarded = runq.Discarded[Job]
)

// Func is the job of a plain function.
type Func func()

// Run calls the function.
func (fn Func) Run(*Frame) { fn() }

// SubmitFunc submits a plain function.
func SubmitFunc(p *Pool, level priority.Level, fn Func) error {
	if fn == nil {
		return errs.ErrNilCallback
	}
	return p.Submit(level, fn, false)
}

// root is the runner of one tree of pools.
type root struct {
	tree.Root[Job]
	idler  Idler
	guests guests
}

// Default returns the process's shared pool.
var Default = sync.OnceValue(func() *Pool {
	return newRoot(&config.Config{Max: config.DefaultMax, Shared: true}, Idler{}).Pool
})

// New returns a root pool whose minimum number of workers have started.
func New(cfg *config.Config, idler Idler) (*Pool, error) {
	r := newRoot(cfg, idler)
	if err := r.Workers.SetMin(cfg.Min); err != nil {
		return nil, err
	}
	return r.Pool, nil
}

func newRoot(cfg *config.Config, idler Idler) *root {
	r := &root{idler: idler}
	r.Init(cfg, r, idler.Wake)
	return r
}

func rootOf(p *Pool) *root { return p.Root().Runner().(*root) }
