package threadpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

func Example() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// high
	// normal
	// low
}

func run() error {
	p, err := pool.New(pool.WithMaxWorkers(1))
	if err != nil {
		return err
	}

	// While the only worker runs this function, the three that it submits queue up.
	err = p.Submit(func() {
		for _, level := range []priority.Level{priority.Low, priority.Normal, priority.High} {
			if err := p.SubmitPriority(level, func() { fmt.Println(level) }); err != nil {
				log.Print(err)
			}
		}
	})
	return errors.Join(err, p.Wait(context.Background()), p.Close()) // prints high, normal, low
}
