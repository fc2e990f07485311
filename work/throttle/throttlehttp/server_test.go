package throttlehttp_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/work/throttle/throttlehttp"
)

// These tests run net/http's real client and server, over connections in memory so that they fit in a bubble.

type pipeListener struct {
	conns chan net.Conn
	close sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *pipeListener) Close() error   { l.close.Do(func() { close(l.conns) }); return nil }
func (l *pipeListener) Addr() net.Addr { return new(net.TCPAddr) }

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l.conns <- server
	return client, nil
}

// listen runs the server until the test ends.
func listen(t *testing.T, server *http.Server) *pipeListener {
	l := &pipeListener{conns: make(chan net.Conn)}
	go func() { testkit.Is(t, server.Serve(l), http.ErrServerClosed) }()
	t.Cleanup(func() {
		testkit.Is(t, server.Close(), nil)
		time.Sleep(time.Minute) // net/http lingers over a connection that it closes
	})
	return l
}

// A poster starts a POST, and lets the bubble settle. The status is 0 if there was no answer.
type poster func(ctx context.Context, body string) (status <-chan int)

// serve serves h over HTTP/1, or over one HTTP/2 connection if there is a configuration for that.
func serve(t *testing.T, h http.Handler, http2 *http.HTTP2Config) poster {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(http2 == nil)
	protocols.SetUnencryptedHTTP2(http2 != nil)
	l := listen(t, &http.Server{Handler: h, Protocols: protocols, HTTP2: http2})
	transport := &http.Transport{DialContext: l.dial, Protocols: protocols}
	t.Cleanup(transport.CloseIdleConnections)
	return func(ctx context.Context, body string) <-chan int {
		status := make(chan int, 1)
		go func() {
			defer close(status)
			request := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://site.invalid/", strings.NewReader(body))
			if answer, err := transport.RoundTrip(request); err == nil {
				status <- answer.StatusCode
				_ = answer.Body.Close()
			}
		}()
		synctest.Wait()
		return status
	}
}

func discard(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }

func wantStatus(t *testing.T, who string, status <-chan int, want int) {
	t.Helper()
	if got := <-status; got != want {
		t.Errorf("%s got %d, want %d", who, got, want)
	}
}

// net/http does not notice that an HTTP/1 client has gone until its body has been read.
func TestAbandonedPOSTsKeepOutNoLiveClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := slots(t, 1)
		s.TryAcquire()
		post := serve(t, throttlehttp.Handler(s, 4, http.HandlerFunc(discard)), nil)
		for range 4 {
			ctx, hangUp := context.WithCancel(t.Context())
			status := post(ctx, "{}")
			hangUp()
			wantStatus(t, "a client that hung up", status, 0)
		}
		live := post(t.Context(), "{}")
		s.Release()
		wantStatus(t, "the live client", live, http.StatusOK)
	})
}

// uploadBehindAWaiter admits an upload while an older one, on the same connection, waits with its body unread.
func uploadBehindAWaiter(t *testing.T, http2 *http.HTTP2Config) (older, admitted <-chan int) {
	s := slots(t, 1)
	s.TryAcquire()
	post := serve(t, throttlehttp.Handler(s, 4, http.HandlerFunc(discard)), http2)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	body := strings.Repeat("x", 2<<20)
	older = post(ctx, body)
	time.Sleep(time.Second)
	admitted = post(ctx, body)
	s.Release()
	return older, admitted
}

func TestHTTP2UploadsDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		older, admitted := uploadBehindAWaiter(t, new(http.HTTP2Config))
		wantStatus(t, "the waiter that held the connection's window", older, http.StatusServiceUnavailable)
		wantStatus(t, "the admitted upload", admitted, http.StatusOK)
	})
}

func TestHTTP2UploadsDoNotStallIfTheConnectionsWindowCoversTheWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		older, admitted := uploadBehindAWaiter(t, &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10})
		begin := time.Now()
		wantStatus(t, "the admitted upload", admitted, http.StatusOK)
		wantStatus(t, "the waiter", older, http.StatusOK)
		if stalled := time.Since(begin); stalled != 0 {
			t.Errorf("they stalled for %v", stalled)
		}
	})
}

// opaque is a middleware's wrapper that http.ResponseController cannot see through.
type opaque struct{ http.ResponseWriter }

func TestAShedUploadIsAnsweredBeforeItsBodyHasArrived(t *testing.T) {
	for name, c := range map[string]struct {
		framing       string
		wrapped, kept bool
	}{
		"short":          {framing: "Content-Length: 4", kept: true},
		"short, wrapped": {framing: "Content-Length: 4", wrapped: true},
		"long":           {framing: "Content-Length: 100000"},
		"chunked":        {framing: "Transfer-Encoding: chunked"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := slots(t, 1)
				s.TryAcquire()
				h := throttlehttp.Handler(s, 1, http.HandlerFunc(discard))
				conn, err := listen(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if c.wrapped {
						w = opaque{w}
					}
					h.ServeHTTP(w, r)
				})}).dial(t.Context(), "", "")
				testkit.OK(t, err)
				testkit.OK(t, conn.SetDeadline(time.Now().Add(time.Minute)))
				answers := bufio.NewReader(conn)
				exchange := func(request string, want int) (kept bool) {
					_, err := io.WriteString(conn, request)
					testkit.OK(t, err)
					answer, err := http.ReadResponse(answers, nil)
					testkit.OK(t, err)
					testkit.OK(t, answer.Body.Close())
					if answer.StatusCode != want {
						t.Errorf("got %d, want %d", answer.StatusCode, want)
					}
					return !answer.Close
				}
				kept := exchange("POST / HTTP/1.1\r\nHost: site.invalid\r\n"+c.framing+"\r\n\r\n", http.StatusServiceUnavailable)
				if kept != c.kept {
					t.Fatalf("connection kept = %v, want %v", kept, c.kept)
				}
				if kept {
					s.Release()
					exchange("bodyGET / HTTP/1.1\r\nHost: site.invalid\r\n\r\n", http.StatusOK)
				}
			})
		})
	}
}
