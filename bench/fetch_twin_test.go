package main

import (
	"context"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
)

// fetchAllWithErrgroup is the code that docs/tasks.md shows beside a task.Group.
func fetchAllWithErrgroup(ctx context.Context, urls []string, fetchPage func(context.Context, string) (string, error)) ([]string, error) {
	pages := make([]string, len(urls))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(8)
	for i, url := range urls {
		g.Go(func() (err error) {
			pages[i], err = fetchPage(ctx, url)
			return err
		})
	}
	return pages, g.Wait()
}

func TestTheErrgroupFetchInTheDocsKeepsItsOrder(t *testing.T) {
	pages, err := fetchAllWithErrgroup(t.Context(), []string{"/a", "/b", "/c"}, func(_ context.Context, url string) (string, error) {
		return "page " + url, nil
	})
	if want := []string{"page /a", "page /b", "page /c"}; err != nil || !slices.Equal(pages, want) {
		t.Errorf("got %q and %v, want %q", pages, err, want)
	}
}
