package throttlehttp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work/throttle"
	"github.com/threadpool/threadpool/work/throttle/throttlehttp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func get(ctx context.Context, h http.Handler, path string) int {
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	return answer.Code
}

func ExampleHandler() {
	s, err := throttle.New(1)
	if err != nil {
		log.Fatal(err)
	}
	h := throttlehttp.Handler(s, 0, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))

	fmt.Println(get(context.Background(), h, "/"))
	s.TryAcquire() // as another request would
	fmt.Println(get(context.Background(), h, "/"))
	// Output:
	// 200
	// 503
}

// A site has one slot, and logs its answers. Its handler waits for leave to proceed.
type site struct {
	http.Handler
	proceed chan struct{}
	answers testkit.Log
}

func newSite(t *testing.T, maxWaiting int, opts ...throttlehttp.Option) *site {
	s := &site{proceed: make(chan struct{})}
	s.Handler = throttlehttp.Handler(slots(t, 1), maxWaiting, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-s.proceed
		testkit.Is(t, r.Context().Err(), nil)
	}), opts...)
	return s
}

func slots(t *testing.T, n int) *throttle.Semaphore {
	s, err := throttle.New(n)
	testkit.OK(t, err)
	return s
}

func (s *site) request(ctx context.Context, paths ...string) {
	for _, path := range paths {
		go func() { s.answers.Add(fmt.Sprint(path, " ", get(ctx, s, path))) }()
		synctest.Wait()
	}
}

func (s *site) finish(n int) {
	for range n {
		s.proceed <- struct{}{}
		synctest.Wait()
	}
}

func TestTheOldestWaiterIsShedAndTheNewestServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, 2)
		s.request(t.Context(), "/served", "/1", "/2", "/3", "/4")
		s.finish(3)
		s.answers.Want(t, "/1 503", "/2 503", "/served 200", "/4 200", "/3 200")
	})
}

func TestAWaiterWhoseContextEndsIsShedAndMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, 2)
		impatient, giveUp := context.WithCancel(t.Context())
		s.request(t.Context(), "/served", "/old")
		s.request(impatient, "/impatient")
		giveUp()
		synctest.Wait()
		s.request(impatient, "/gone")
		s.request(t.Context(), "/new")
		s.finish(3)
		s.answers.Want(t, "/impatient 503", "/gone 503", "/served 200", "/new 200", "/old 200")
	})
}

func TestNoRequestWaitsLongerThanTheMaximum(t *testing.T) {
	for maxWait, opts := range map[time.Duration][]throttlehttp.Option{
		2 * time.Second: nil,
		time.Hour:       {throttlehttp.WithMaxWait(time.Hour)},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t, 1, opts...)
			s.request(t.Context(), "/served")
			for range 3 { // each leaves its room to the next
				begin := time.Now()
				if status := get(t.Context(), s, "/"); status != http.StatusServiceUnavailable || time.Since(begin) != maxWait {
					t.Errorf("%d after %v, want 503 after %v", status, time.Since(begin), maxWait)
				}
			}
			s.finish(1)
		})
	}
}

func TestTheMaximumWaitDoesNotLimitServing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, 1)
		s.request(t.Context(), "/first", "/waited")
		s.finish(1)
		time.Sleep(time.Hour)
		s.finish(1)
		s.answers.Want(t, "/first 200", "/waited 200")
	})
}

func TestSheddingThatRacesWithServingLosesNoSlot(t *testing.T) {
	sem := slots(t, 2)
	var serving atomic.Int32
	h := throttlehttp.Handler(sem, 2, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if n := serving.Add(1); n > 2 {
			t.Errorf("%d requests are served at once", n)
		}
		runtime.Gosched()
		serving.Add(-1)
	}), throttlehttp.WithMaxWait(50*time.Microsecond))
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 200 {
				get(t.Context(), h, "/")
			}
		})
	}
	clients.Wait()
	for range 2 {
		if !sem.TryAcquire() {
			t.Error("a slot is still held")
		}
	}
}

func TestAHandlerThatPanicsFreesItsSlot(t *testing.T) {
	s, err := throttle.New(1)
	testkit.OK(t, err)
	defer func() {
		if recover() == nil || !s.TryAcquire() {
			t.Error("the panic was swallowed, or the slot is still held")
		}
	}()
	get(t.Context(), throttlehttp.Handler(s, 0, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("boom") })), "/")
}

func TestBadArgumentsPanicAtOnce(t *testing.T) {
	s, next := slots(t, 1), http.NotFoundHandler()
	for want, call := range map[string]func(){
		"nil semaphore":    func() { throttlehttp.Handler(nil, 0, next) },
		"nil handler":      func() { throttlehttp.Handler(s, 0, nil) },
		"maxWaiting -1":    func() { throttlehttp.Handler(s, -1, next) },
		"option 0 is nil":  func() { throttlehttp.Handler(s, 0, next, nil) },
		"WithMaxWait(0s)":  func() { throttlehttp.WithMaxWait(0) },
		"WithMaxWait(-1s)": func() { throttlehttp.WithMaxWait(-time.Second) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "throttlehttp.") || !strings.Contains(got, want) {
					t.Errorf("panic = %s", got)
				}
			}()
			call()
		})
	}
}
