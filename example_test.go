package threadpool_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work/task"
)

func Example() {
	if err := crawl(context.Background(), []string{"/a", "/b", "/c"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(indexed.Load(), "pages indexed")
	// Output: 3 pages indexed
}

func crawl(ctx context.Context, urls []string) error {
	var env environ.CallbackEnviron // says where to run; the zero value is the default pool
	pages := make([]string, len(urls))
	g := task.NewGroup(ctx, env, task.WithLimit(8), task.WithSkip()) // eight at once, until the first error
	for i, url := range urls {
		g.Go(func(ctx context.Context) (err error) {
			pages[i], err = download(ctx, url)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return task.For(ctx, env, len(pages), func(i int) error { return index(pages[i]) }) // on every core
}

// download stands for an HTTP request.
func download(ctx context.Context, url string) (string, error) {
	return "page " + url, ctx.Err()
}

var indexed atomic.Int32

func index(string) error {
	indexed.Add(1)
	return nil
}
