package threadpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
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
	for _, file := range files { // a backlog, however long
		if err := p.SubmitPriority(priority.Low, func() { index(file) }); err != nil {
			return err
		}
	}
	err = p.CallPriority(ctx, priority.High, answerQuery) // overtakes the backlog
	return errors.Join(err, p.Close())                    // finishes it
}

var indexed atomic.Int32

func index(string) { indexed.Add(1) }

func answerQuery() error {
	fmt.Println("query answered")
	return nil
}
