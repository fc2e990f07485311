package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/threadpool/threadpool/priority"
)

// span is the run of one callback. Its times count from the first one's start.
type span struct {
	level      priority.Level
	thread     uint64
	start, end time.Duration
}

// journal prints and records callbacks as they start, in one and the same order.
type journal struct {
	mu     sync.Mutex // guards every field while the pool is open
	out    io.Writer
	err    error // the first failure to write to out
	origin time.Time
	spans  []span
}

// begin notes the start of a callback, which must call end as it returns.
func (j *journal) begin(level priority.Level, thread uint64) (end func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	i := len(j.spans)
	if i == 0 {
		j.origin = time.Now()
	}
	j.spans = append(j.spans, span{level: level, thread: thread, start: time.Since(j.origin)})
	j.print(fmt.Sprintf("%v: %d\n", level, thread))
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.spans[i].end = time.Since(j.origin)
	}
}

func (j *journal) print(text string) {
	if j.err == nil {
		_, j.err = io.WriteString(j.out, text)
	}
}
