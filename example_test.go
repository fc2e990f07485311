package threadpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/work/task"
)

func Example() {
	if err := serve(context.Background(), []string{"a.txt", "b.txt", "c.txt"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(indexed.Load(), "files indexed")
	// Output:
	// query answered
	// 3 files indexed
}

func serve(ctx context.Context, files []string) error {
	p, err := pool.New() // there is no size to choose
	if err != nil {
		return err
	}
	env := environ.CallbackEnviron{Pool: p} // tells a group, a loop or a timer where to run
	g := task.NewGroup(ctx, env)
	for _, file := range files { // a backlog, however long
		g.Go(func(ctx context.Context) error { return index(ctx, file) })
	}
	err = p.CallPriority(ctx, priority.High, answerQuery) // overtakes the backlog
	return errors.Join(err, g.Wait(), p.Close())
}

var indexed atomic.Int32

func index(context.Context, string) error {
	indexed.Add(1)
	return nil
}

func answerQuery() error {
	fmt.Println("query answered")
	return nil
}
