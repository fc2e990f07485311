package task_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// A result is computed on the default pool, and used on a serial pool's thread.
func ExampleThen() {
	ui, err := serialpool.New()
	if err != nil {
		panic(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	parsed := task.Run(environ.CallbackEnviron{}, func(*work.Instance) (int, error) {
		return strconv.Atoi("42")
	})
	shown := task.Then(parsed, ui.Environ(priority.Normal), func(_ *work.Instance, n int, err error) (string, error) {
		return fmt.Sprint(n, " on the thread: ", ui.OnThread()), err
	})
	text, err := shown.Wait(ctx)

	fmt.Println(text, errors.Join(err, ui.Close()))
	// Output: 42 on the thread: true <nil>
}

func ExampleSpawn() {
	var sum func(in *work.Instance, values []int) (int, error)
	sum = func(in *work.Instance, values []int) (int, error) {
		if len(values) == 1 {
			return values[0], nil
		}
		half := len(values) / 2
		right := task.Spawn(in, func(in *work.Instance) (int, error) { return sum(in, values[half:]) })
		a, errA := sum(in, values[:half])
		b, errB := right.Join(in)
		return a + b, errors.Join(errA, errB)
	}

	total := task.Run(environ.CallbackEnviron{}, func(in *work.Instance) (int, error) {
		return sum(in, []int{1, 2, 3, 4, 5})
	})
	fmt.Println(total.Wait(context.Background()))
	// Output: 15 <nil>
}

func ExampleAttach() {
	parent := task.Run(environ.CallbackEnviron{}, func(in *work.Instance) (string, error) {
		task.Attach(in, func(*work.Instance) { fmt.Println("child") })
		return "parent", nil
	})
	fmt.Println(parent.Wait(context.Background()))
	// Output:
	// child
	// parent <nil>
}

func ExampleFor() {
	squares := make([]int, 5)
	err := task.For(context.Background(), environ.CallbackEnviron{}, len(squares), func(i int) error {
		squares[i] = i * i
		return nil
	})
	fmt.Println(squares, err)
	// Output: [0 1 4 9 16] <nil>
}

// A Limited pool gives a group a limit of its own.
func ExampleGroup() {
	two, err := pool.Default().Limited(2)
	if err != nil {
		panic(err)
	}
	g := task.NewGroup(context.Background(), environ.CallbackEnviron{Pool: two})
	for _, text := range []string{"1", "x", "3"} {
		g.Go(func(context.Context) error {
			_, err := strconv.Atoi(text)
			return err
		})
	}
	fmt.Println(g.Wait())
	// Output: strconv.Atoi: parsing "x": invalid syntax
}

func ExampleMap() {
	ctx, env, lines := context.Background(), environ.CallbackEnviron{}, strings.FieldsSeq("1 2 x 4")
	parse := func(_ context.Context, line string) (int, error) { return strconv.Atoi(line) }

	for n, err := range task.Map(ctx, env, lines, 64, parse) {
		fmt.Println(n, err)
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
	// 0 strconv.Atoi: parsing "x": invalid syntax
}
