package task_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work/task"
)

func TestAWaitersGoexitAwaitsTheOtherFunctions(t *testing.T) {
	for name, run := range map[string]loop{"For": task.For, "Group": plainGroupLoop} {
		t.Run(name, func(t *testing.T) {
			eachUnpinned(t, 2, func(t *testing.T, env settings) {
				var running atomic.Int32
				var waiter sync.WaitGroup
				waiter.Go(func() {
					me := goroutine()
					defer func() { same(t, "functions still running", running.Load(), 0) }()
					for {
						testkit.Is(t, run(t.Context(), env, 2, func(int) error {
							running.Add(1)
							defer running.Add(-1)
							time.Sleep(time.Second)
							if goroutine() == me {
								runtime.Goexit()
							}
							time.Sleep(time.Hour)
							return nil
						}), nil)
					}
				})
				waiter.Wait()
			})
		})
	}
}
