package future

import (
	"context"

	"github.com/threadpool/threadpool/internal/await"
	"github.com/threadpool/threadpool/internal/sched"
)

// Join blocks until t is done. It runs whatever t still needs and nobody has taken, if the caller may: t's antecedents, t, and its
// attached children. It runs nothing else, since an unrelated task might wait for something that the caller does only after the
// join. The frame is that of the calling callback, or nil if that is not known.
func (t *Task) Join(f *sched.Frame) error {
	switch q := t.entry.Queue(); {
	case f != nil && q == f.Queue():
		_, _ = f.Worker().RunHere(q, t.entry.Take) // the outcome is the task's
	case !t.Done():
		w := sched.Caller(q.Pool())
		t.runQueued(w)
		w.EndWait()
	}
	if t.Done() {
		return nil
	}
	return t.join(context.Background(), "Future.Join")
}

func (t *Task) join(ctx context.Context, call string) error {
	for steps, cut := t.antecedents(); !t.Done(); {
		step := steps[len(steps)-1]
		if step.Done() {
			if step != t {
				steps = steps[:len(steps)-1]
				dispatchAll([]*Task{steps[len(steps)-1]}) // in case step's worker has not got that far
			}
			continue
		}
		wait := await.Wait{Call: call, Pool: step.pool(), Target: step, Signal: &step.changed, Interrupt: cut}
		wait.Helper = step
		if err := wait.Run(ctx); err != nil {
			return err
		}
		if !step.Done() {
			steps, cut = t.antecedents()
		}
	}
	return nil
}

// Help runs the task, or else one of its attached children.
func (t *Task) Help(w *sched.Worker) bool {
	if _, queued := t.entry.Stage(); queued && t.runQueued(w) {
		return true
	}
	family := t.children()
	if family == nil || w.Delays(t.entry.Owner()) {
		return false
	}
	for child := family.firstQueued(); child != nil; child = family.firstQueued() {
		if child.runQueued(w) {
			return true
		}
		if _, queued := child.entry.Stage(); queued {
			break // its pool is full, or is not the worker's
		}
	}
	return false
}
