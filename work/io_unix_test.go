//go:build unix

package work_test

import (
	"errors"
	"os"
	"runtime/pprof"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/internal/testkit"
)

// blockingPipe is one that Go does not poll, as standard input usually is.
func blockingPipe(t *testing.T) (r, w *os.File) {
	var fds [2]int
	testkit.OK(t, unix.Pipe(fds[:]))
	r, w = os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
	closeLater(t, r, w)
	return r, w
}

func TestAReadOnABlockingPipeIsAbortedAndTakesNoLaterInput(t *testing.T) {
	wantAbortedReadToTakeNoLaterInput(t, blockingPipe)
}

func TestReadsOnBlockingPipesHoldNoThread(t *testing.T) {
	const pipes = 100
	env, before := onPool(t, 1), pprof.Lookup("threadcreate").Count()
	for range pipes {
		r, w := blockingPipe(t)
		p := newPort(r, env)
		p.read(t, 1, nil)
		p.read(t, 1, nil)
		send(t, w, "x")
		p.want(t, nil, "x", nil)
	}
	if more := pprof.Lookup("threadcreate").Count() - before; more > pipes/2 {
		t.Errorf("%d more threads for %d reads", more, pipes)
	}
	testkit.OK(t, env.Pool.Close())
}

func TestAReadOnABlockingPipeCompletesOnceBothEndsAreClosed(t *testing.T) {
	r, w := blockingPipe(t)
	p := newPort(r, onPool(t, 1))
	p.read(t, 1, 1)
	p.read(t, 1, 2)
	send(t, w, "x")
	p.want(t, 1, "x", nil)
	testkit.OK(t, errors.Join(r.Close(), w.Close()))
	equal(t, "it failed", (<-p.done).Err != nil, true)
}
