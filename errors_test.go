package threadpool_test

import (
	"bytes"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/serialpool/mainthread"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/netio"
	"github.com/threadpool/threadpool/work/task"
	"github.com/threadpool/threadpool/work/throttle"
	"github.com/threadpool/threadpool/work/waitable"
)

func errOf[T any](_ T, err error) error { return err }

// callWithZeros calls a function whose last result is an error, and returns that. Every argument is a zero value, and so
// is the one option that it passes if the function takes any.
func callWithZeros(fn reflect.Value) error {
	var args []reflect.Value
	for in := range fn.Type().Ins() {
		args = append(args, reflect.Zero(in))
	}
	if last := len(args) - 1; fn.Type().IsVariadic() {
		args[last] = reflect.Zero(args[last].Type().Elem())
	}
	results := fn.Call(args)
	err, _ := reflect.TypeAssert[error](results[len(results)-1])
	return err
}

// nameOf returns what errors call the type that receiver points to.
func nameOf(receiver reflect.Value) string {
	name, _, _ := strings.Cut(receiver.Type().Elem().String(), "[")
	switch name {
	case "serialpool.Pool", "throttle.Semaphore", "waitable.Semaphore":
		return name
	}
	_, name, _ = strings.Cut(name, ".")
	return name
}

func TestAnErrorBeginsWithTheNameOfItsCall(t *testing.T) {
	ctx, env := t.Context(), environ.CallbackEnviron{Pool: testkit.Pool(t)}
	badOption := task.NewGroup(ctx, env, nil)
	nilGo, nilTryGo := task.NewGroup(ctx, env), task.NewGroup(ctx, env)
	nilGo.Go(nil)
	nilTryGo.TryGo(nil)

	// These names are written out, because the calls are generic or report their errors through another.
	errorOf := map[string]error{
		"serialpool.Eval":    errOf(serialpool.Eval[int](ctx, nil, nil)),
		"work.NewOp":         errOf(work.NewOp[int](nil, nil, env)),
		"work.NewQueue":      errOf(work.NewQueue[int](nil, env)),
		"work.NewKeyedQueue": errOf(work.NewKeyedQueue[int, int](nil, env)),
		"task.Run":           errOf(task.Run[int](env, nil).Wait(ctx)),
		"task.RunContext":    errOf(task.RunContext[int](ctx, env, nil).Wait(ctx)),
		"task.Then":          errOf(task.Then[int, int](nil, env, nil).Wait(ctx)),
		"task.NewGroup":      badOption.Wait(),
		"Group.Go":           nilGo.Wait(),
		"Group.TryGo":        nilTryGo.Wait(),
	}
	for _, err := range task.Map[int, int](ctx, env, nil, 0, nil) {
		errorOf["task.Map"] = err
	}

	for _, function := range []any{
		pool.New, serialpool.New, mainthread.Run, priority.Parse,
		work.Submit, work.New, work.NewTimer, work.NewWait, work.NewIO,
		task.For, task.ForRange, throttle.New, waitable.NewSemaphore, netio.NewListener, netio.NewPacketConn,
	} {
		fn := reflect.ValueOf(function)
		errorOf[path.Base(runtime.FuncForPC(fn.Pointer()).Name())] = callWithZeros(fn)
	}

	// Each of these is zero, out of range or closed, or has only methods that refuse a zero argument.
	receivers := []any{
		new(pool.Pool), new(serialpool.Pool), new(priority.High + 1), new(environ.CleanupGroup),
		testkit.Must(work.New(func(*work.Instance, *work.Work) {}, env)),
		testkit.Must(work.NewTimer(func(*work.Instance, *work.Timer) {}, env)),
		testkit.Must(work.NewWait(func(*work.Instance, *work.Wait, work.WaitResult) {}, env)),
		testkit.Must(work.NewIO(new(bytes.Buffer), func(*work.Instance, *work.IO, work.Completion) {}, env)),
		testkit.Must(work.NewOp(func(*work.Instance, *work.Op[int], int, error) {}, nil, env)),
		testkit.Must(work.NewQueue(func(*work.Instance, int) {}, env)),
		testkit.Must(work.NewKeyedQueue(func(*work.Instance, int, int) {}, env)),
		new(work.Local[int]), new(netio.Listener), new(netio.PacketConn),
		testkit.Must(throttle.New(1)), testkit.Must(waitable.NewSemaphore(0, 1)), waitable.NewAutoResetEvent(),
	}
	testkit.OK(t, env.Pool.Close())
	for _, value := range receivers {
		receiver := reflect.ValueOf(value)
		for method, fn := range receiver.Methods() {
			if n := fn.Type().NumOut(); n == 0 || fn.Type().Out(n-1) != reflect.TypeFor[error]() {
				continue
			}
			if err := callWithZeros(fn); err != nil || method.Name != "Close" { // an object's Close never fails
				errorOf[nameOf(receiver)+"."+method.Name] = err
			}
		}
	}

	for name, err := range errorOf {
		if !strings.HasPrefix(fmt.Sprint(err), name+": ") {
			t.Errorf("%s gives: %v", name, err)
		}
	}
}

func TestADeadlockNamesTheCallThatWaited(t *testing.T) {
	ctx, serial := t.Context(), testkit.Must(serialpool.New())
	plain := serial.Environ(priority.Normal).Pool
	limited := testkit.Must(plain.Limited(1, pool.WithQueueLimit(0)))
	testkit.OK(t, serial.Call(ctx, func() error {
		testkit.OK(t, limited.Submit(func() {})) // it stays queued behind this callback
		for name, err := range map[string]error{
			"serialpool.Pool.Wait": serial.Wait(ctx),
			"Pool.Wait":            plain.Wait(ctx),
			"Pool.Close":           limited.Close(),
			"Pool.Shutdown":        limited.Shutdown(ctx),
			"Pool.SubmitContext":   limited.SubmitContext(ctx, priority.Normal, func() {}),
		} {
			if text := fmt.Sprint(err); !strings.HasPrefix(text, name+": ") || !strings.Contains(text, " is in "+name+" on ") {
				t.Errorf("%s gives: %v", name, err)
			}
		}
		return nil
	}))
	testkit.OK(t, serial.Close())
}
