package task_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/task"
)

// fetchPage stands for an HTTP request.
func fetchPage(ctx context.Context, url string) (string, error) {
	return "page " + url, ctx.Err()
}

// At most eight pages are fetched at once, and they are returned in order when all have arrived.
func ExampleGroup_fetch() {
	fetchAll := func(ctx context.Context, env environ.CallbackEnviron, urls []string) ([]string, error) {
		pages := make([]string, len(urls))
		g := task.NewGroup(ctx, env, task.WithLimit(8))
		for i, url := range urls {
			g.Go(func(ctx context.Context) (err error) {
				pages[i], err = fetchPage(ctx, url)
				return err
			})
		}
		return pages, g.Wait()
	}

	fmt.Println(fetchAll(context.Background(), environ.CallbackEnviron{}, []string{"/a", "/b", "/c"}))
	// Output: [page /a page /b page /c] <nil>
}

// At most eight pages are fetched at once, and they are shown in order as they arrive. At most 32 are held.
func ExampleMap_fetch() {
	showAll := func(ctx context.Context, env environ.CallbackEnviron, urls []string) error {
		for page, err := range task.Map(ctx, env, slices.Values(urls), 32, fetchPage, task.WithLimit(8)) {
			if err != nil {
				return err
			}
			fmt.Println(page)
		}
		return nil
	}

	fmt.Println(showAll(context.Background(), environ.CallbackEnviron{}, []string{"/a", "/b", "/c"}))
	// Output:
	// page /a
	// page /b
	// page /c
	// <nil>
}

// A multiplication is too small to be worth a call of its own.
func ExampleForRange_scale() {
	ctx, env, samples := context.Background(), environ.CallbackEnviron{}, []float64{1, 2, 3, 4}

	err := task.ForRange(ctx, env, len(samples), func(lo, hi int) error {
		for i := lo; i < hi; i++ {
			samples[i] *= 0.5
		}
		return nil
	})
	fmt.Println(samples, err)
	// Output: [0.5 1 1.5 2] <nil>
}

// A loop's body has no Instance, and finds its worker's value with nil.
func ExampleFor_local() {
	ctx, env, texts := context.Background(), environ.CallbackEnviron{}, []string{"a", "bb", "ccc"}
	readers := work.NewLocal(func() (*strings.Reader, error) { return new(strings.Reader), nil }, nil)
	lengths := make([]int, len(texts))

	err := task.For(ctx, env, len(texts), func(i int) error {
		reader, err := readers.Get(nil) // this worker's own, so it needs no lock
		if err != nil {
			return err
		}
		reader.Reset(texts[i])
		lengths[i] = reader.Len()
		return nil
	})
	fmt.Println(lengths, err)
	// Output: [1 2 3] <nil>
}
