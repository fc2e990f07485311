package work_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

// tlsPair returns the ends of a connection whose handshake has not begun.
func tlsPair(t *testing.T) (server, client *tls.Conn) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := new(x509.Certificate)
	certificate := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	near, far := net.Pipe()
	closeLater(t, near, far)
	return tls.Server(near, &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		SessionTicketsDisabled: true,
	}), tls.Client(far, &tls.Config{InsecureSkipVerify: true})
}

func TestAbortsDuringATLSHandshakeLeaveTheConnectionSound(t *testing.T) {
	aborts := map[string]func(*testing.T, port){
		"Cancel, beside a write": func(t *testing.T, p port) {
			testkit.OK(t, p.Write([]byte("hello"), "write"))
			synctest.Wait()
			p.Cancel("read")
			p.want(t, "read", "", pool.ErrCanceled)
		},
		"Cancel, of a write too": func(t *testing.T, p port) {
			testkit.OK(t, p.Write([]byte("unsent"), "unsent"))
			testkit.OK(t, p.Write([]byte("hello"), "write"))
			synctest.Wait()
			for _, tag := range []string{"read", "unsent"} {
				p.Cancel(tag)
				p.want(t, tag, "", pool.ErrCanceled)
			}
		},
		"a cancelling wait": func(t *testing.T, p port) {
			testkit.OK(t, p.WaitForCallbacks(t.Context(), true))
			testkit.OK(t, p.Write([]byte("hello"), "write"))
		},
	}
	for name, abort := range aborts {
		inBubble(t, name, func(t *testing.T) {
			server, client := tlsPair(t)
			p := newPort(server, onPool(t, 1))
			p.read(t, 8, "read")
			synctest.Wait()
			abort(t, p)
			receive(t, client, "hello")
			p.want(t, "write", "hello", nil)
			p.read(t, 8, "again")
			send(t, client, "reply")
			p.want(t, "again", "reply", nil)
		})
	}
}

func TestClosingStopsAnUnfinishedTLSHandshakeAndSparesAFinishedOne(t *testing.T) {
	for name, closeIt := range closers {
		for _, finished := range []bool{false, true} {
			inBubble(t, fmt.Sprint(name, finished), func(t *testing.T) {
				server, client := tlsPair(t)
				env := grouped(onPool(t, 1))
				p := newPort(server, env)
				p.read(t, 8, nil)
				if finished {
					testkit.OK(t, client.Handshake())
				}
				synctest.Wait()
				testkit.OK(t, closeIt(p, env))
				p.want(t, nil, "", pool.ErrCanceled)
				equal(t, "the handshake succeeded", server.Handshake() == nil, finished)
				if finished {
					go send(t, client, "later")
					receive(t, server, "later")
				}
			})
		}
	}
}

// tooLate is a timeout that does not match os.ErrDeadlineExceeded, as go-winio's does not.
type tooLate struct{}

func (tooLate) Error() string { return "too late" }
func (tooLate) Timeout() bool { return true }

type ownTimeouts struct{ net.Conn }

func (c ownTimeouts) Read(buf []byte) (int, error)  { return renameTimeout(c.Conn.Read(buf)) }
func (c ownTimeouts) Write(buf []byte) (int, error) { return renameTimeout(c.Conn.Write(buf)) }

func renameTimeout(n int, err error) (int, error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("pipe: %w", tooLate{})
	}
	return n, err
}

func TestAnAbortGivesErrCanceledWhateverTheHandleCallsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		closeLater(t, near, far)
		p := newPort(ownTimeouts{near}, onPool(t, 1))
		for _, start := range []func([]byte, any) error{p.Read, p.Write} {
			testkit.OK(t, start(make([]byte, 1), nil))
			synctest.Wait()
			testkit.OK(t, p.Abort())
			p.want(t, nil, "", pool.ErrCanceled)
		}
	})
}
