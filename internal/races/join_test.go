package races_test

import (
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// The races reach this interleaving only rarely, so it is spelt out.
func TestAJoinerRunsAChildThatIsAttachedAfterItBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := testkit.Pool(t, pool.WithMaxWorkers(2))
		env, attach := environ.CallbackEnviron{Pool: p}, make(chan struct{})
		joined := task.Run(env, func(i *work.Instance) (int, error) {
			<-attach
			task.Attach(i, func(*work.Instance) {})
			return 0, nil
		})
		synctest.Wait()
		joiner := task.Run(env, joined.Join)
		synctest.Wait()

		testkit.OK(t, p.SetMaxWorkers(1)) // which leaves the joiner's worker as the only one
		close(attach)
		synctest.Wait()
		select {
		case <-joiner.Done():
		default:
			t.Error("the joiner waits for a child that only it can run")
			testkit.OK(t, p.SetMaxWorkers(2))
		}
	})
}
