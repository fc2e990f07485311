package throttlehttp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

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

func TestTheExcessIsShedAndTheNewestServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := throttle.New(1)
		testkit.OK(t, err)
		proceed, answers := make(chan struct{}), new(testkit.Log)
		h := throttlehttp.Handler(s, 2, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-proceed }))
		request := func(ctx context.Context, path string) {
			go func() { answers.Add(fmt.Sprint(path, " ", get(ctx, h, path))) }()
			synctest.Wait()
		}
		impatient, giveUp := context.WithCancel(t.Context())
		request(t.Context(), "/served")
		request(t.Context(), "/old")
		request(impatient, "/impatient")
		request(t.Context(), "/excess")
		giveUp()
		synctest.Wait()
		request(t.Context(), "/new")
		for range 3 {
			proceed <- struct{}{}
			synctest.Wait()
		}
		answers.Want(t, "/excess 503", "/impatient 503", "/served 200", "/new 200", "/old 200")
	})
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
	defer func() {
		if recover() == nil {
			t.Error("a nil semaphore was accepted")
		}
	}()
	throttlehttp.Handler(nil, 0, http.NotFoundHandler())
}
