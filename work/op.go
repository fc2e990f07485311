package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/object"
	"github.com/threadpool/threadpool/internal/sched"
	"github.com/threadpool/threadpool/internal/scope"
	"github.com/threadpool/threadpool/internal/xsync"
	"github.com/threadpool/threadpool/work/internal/bind"
)

// Op makes an overlapped operation of any blocking call, and queues its callback with each result, as an [IO] does
// with a completion. It stands for a TP_IO that serves AcceptEx, ConnectEx or WSARecvFrom; package netio has those
// calls. Any number of operations may be in flight. Each holds a goroutine, but no worker.
type Op[T any] struct {
	object  object.Operator[result[T]]
	cb      func(*Instance, *Op[T], T, error)
	discard func(T)

	mu      xsync.Mutex
	running list.List[context.CancelFunc]
	closing scope.Listener // of the pool, while any is running
	unhold  func()         // ends the hold on a closing pool; may be nil
}

type result[T any] struct {
	value T
	err   error
}

// NewOp returns an Op, and starts nothing: CreateThreadpoolIo.
//
// Each successful result reaches exactly one of cb and discard, which may be nil. discard closes what a cancelled
// callback would have owned, such as an accepted connection. It needs no worker. Waits and closes wait for it, so it
// must not wait for or close the Op, its group or its pool. A panic in it is handled as a callback's is.
func NewOp[T any](cb func(*Instance, *Op[T], T, error), discard func(T), env environ.CallbackEnviron) (*Op[T], error) {
	if cb == nil {
		return nil, errs.In("work.NewOp", errs.ErrNilCallback)
	}
	o := &Op[T]{cb: cb, discard: discard}
	o.closing.Value = o.poolClosing
	if err := o.object.Init(bind.Env(env), (*opBody[T])(o), nil); err != nil {
		return nil, errs.In("work.NewOp", err)
	}
	return o, nil
}

// Start calls fn on a new goroutine, and returns: StartThreadpoolIo and the overlapped call. After an error, which
// is ctx's if that has ended, fn is not called and there is no callback.
//
// The context of fn ends with ctx, and wherever an IO's read would be aborted: at [Op.Abort], a cancelling wait, and
// any close. If fn then fails, the callback's error also matches ctx's or pool.ErrCanceled. A panic in fn is as a
// callback's, and the callback then gets the *pool.PanicError; after a runtime.Goexit it gets pool.ErrGoexit.
//
// Closing the pool or the cleanup group waits for fn, which must therefore heed its context, and close neither.
func (o *Op[T]) Start(ctx context.Context, fn func(context.Context) (T, error)) error {
	if fn == nil {
		return errs.In("Op.Start", errs.ErrNilCallback)
	}
	if err := errs.OfContext(ctx); err != nil {
		return errs.In("Op.Start", err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.running.Front() == nil && !o.object.Pool().Open().Add(&o.closing) {
		return errs.In("Op.Start", errs.ErrClosed)
	}
	start, err := o.object.Owe()
	if !start {
		o.letGoIfIdle()
		return errs.In("Op.Start", err)
	}
	n := new(list.Node[context.CancelFunc])
	own, cancel := context.WithCancel(ctx)
	n.Value = cancel
	o.running.PushBack(n)
	xsync.Go(func() { o.run(ctx, own, n, fn) })
	return nil
}

// run calls fn, and delivers its result however it ends. ctx is fn's context, and parent is the one that Start was given.
func (o *Op[T]) run(parent, ctx context.Context, n *list.Node[context.CancelFunc], fn func(context.Context) (T, error)) {
	r := result[T]{err: errs.ErrGoexit}
	defer o.finish(n)
	defer func() {
		n.Value()
		if !o.object.Deliver(r) && r.err == nil {
			o.giveUp(r.value)
		}
	}()
	defer o.object.Pool().Recover(&r.err)
	r.value, r.err = fn(ctx)
	if ended := cmp.Or(parent.Err(), errs.ErrCanceled); r.err != nil && ctx.Err() != nil && !errors.Is(r.err, ended) {
		r.err = fmt.Errorf("%w: %w", ended, r.err)
	}
}

// giveUp passes to discard a result that no callback will get.
func (o *Op[T]) giveUp(value T) {
	if o.discard != nil {
		defer o.object.Pool().Recover(new(error))
		o.discard(value)
	}
}

// finish forgets an operation that has ended, and wakes those who were waiting for it.
func (o *Op[T]) finish(n *list.Node[context.CancelFunc]) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.running.Remove(n)
	o.object.Repay()
	o.object.Settle()
	o.letGoIfIdle()
}

// letGoIfIdle stops listening for the pool's close, and ends any hold on the pool, if no operation is running. It needs o.mu.
func (o *Op[T]) letGoIfIdle() {
	if o.running.Front() != nil {
		return
	}
	o.object.Pool().Open().Remove(&o.closing)
	if o.unhold != nil {
		o.unhold()
		o.unhold = nil
	}
}

// poolClosing aborts the running operations, and keeps the pool open for their callbacks.
func (o *Op[T]) poolClosing() {
	o.mu.Lock()
	if o.running.Front() != nil {
		o.unhold = o.object.HoldOpen()
	}
	o.mu.Unlock()
	(*opBody[T])(o).AbortAll()
}

// Abort ends the contexts of the unfinished operations, and does not wait for them: CancelIo. One that succeeds all
// the same keeps its result. The Op stays usable.
func (o *Op[T]) Abort() error {
	if o.object.Closed() {
		return errs.In("Op.Abort", errs.ErrClosed)
	}
	(*opBody[T])(o).AbortAll()
	return nil
}

// WaitForCallbacks is [IO.WaitForCallbacks]. With cancelPending the successful results go to discard.
func (o *Op[T]) WaitForCallbacks(ctx context.Context, cancelPending bool) error {
	return o.object.Wait(ctx, "Op.WaitForCallbacks", cancelPending)
}

// Close refuses new operations and aborts the unfinished ones, whose callbacks still run. It is otherwise
// [Work.Close]: CloseThreadpoolIo.
func (o *Op[T]) Close() error {
	o.object.Close()
	return nil
}

// opBody is Op as the core sees it.
type opBody[T any] Op[T]

func (o *opBody[T]) Run(f *sched.Frame) {
	r := o.object.Results.Next()
	o.cb(instance(f, o.cb), (*Op[T])(o), r.value, r.err)
}

func (o *opBody[T]) Disarm()                { o.AbortAll() }
func (o *opBody[T]) Dispose()               { o.cb, o.discard = nil, nil }
func (o *opBody[T]) Owes(closing bool) bool { return closing && o.object.Owed() }

func (o *opBody[T]) AbortAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for n := o.running.Front(); n != nil; n = n.Next() {
		n.Value()
	}
}

func (o *opBody[T]) Drop(n int) (tidy func()) {
	var dropped []T
	for _, r := range o.object.Results.Drop(n) {
		if r.err == nil {
			dropped = append(dropped, r.value)
			o.object.Postpone()
		}
	}
	return func() { (*Op[T])(o).giveUpAll(dropped, o.object.HoldOpen()) }
}

// giveUpAll discards the values one after another, and then calls done. Each has a goroutine of its own, so that neither a
// slow discard nor its Goexit disturbs the rest of a cancelling call.
func (o *Op[T]) giveUpAll(values []T, done func()) {
	if len(values) == 0 {
		done()
		return
	}
	xsync.Go(func() {
		defer o.giveUpAll(values[1:], done)
		defer o.object.Settle()
		defer o.object.Repay()
		o.giveUp(values[0])
	})
}
