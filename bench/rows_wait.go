package main

import (
	"bytes"
	"io"
	"net"
	"sync"

	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

// waitRows compare Wait and IO with a goroutine that blocks.
func waitRows() []row {
	return []row{{
		name:  "Signal to callback and back, among 1,000 waits",
		sides: []side{{name: ourName, run: signalWaits}, {name: "goroutines", run: signalGoroutines}},
		size:  1000, target: target{ratio: 0.8}, skip: reusing,
	}, {
		name:  "Echo over loopback TCP, 32 connections",
		sides: []side{{name: ourName, run: echoOnIO}, {name: "goroutines", run: echoOnGoroutines}},
		size:  32, target: target{ratio: 0.9}, skip: reusing,
	}}
}

// signalInTurn sets up waiters that call woken for every signal, and then signals
// them one at a time.
func signalInTurn(t *trial, newWaiter func(woken func()) (signal func())) {
	reply := make(chan struct{}, 1)
	signals := make([]func(), t.size)
	for i := range signals {
		signals[i] = newWaiter(func() {
			t.done.add(1)
			reply <- struct{}{}
		})
	}
	t.repeat(1, 1, func(int) func() {
		next := 0
		return func() {
			signals[next]()
			<-reply
			next = (next + 1) % len(signals)
		}
	})
}

func signalWaits(t *trial) {
	env, closePool := openPool(defaultLimit)
	defer closePool()
	signalInTurn(t, func(woken func()) func() {
		event := waitable.NewAutoResetEvent()
		w := must(work.NewWait(func(_ *work.Instance, w *work.Wait, _ work.WaitResult) {
			must(w.Set(event, work.Infinite))
			woken()
		}, env))
		must(w.Set(event, work.Infinite))
		return event.Set
	})
}

func signalGoroutines(t *trial) {
	var waiters sync.WaitGroup
	var events []chan struct{}
	signalInTurn(t, func(woken func()) func() {
		event := make(chan struct{}, 1)
		events = append(events, event)
		waiters.Go(func() {
			for range event {
				woken()
			}
		})
		return func() { event <- struct{}{} }
	})
	for _, event := range events {
		close(event)
	}
	waiters.Wait()
}

const messageSize = 64

// echo connects clients to a server, and counts the messages that come back intact.
// Serve must not block, and must call hungUp once its client has.
func echo(t *trial, serve func(conn net.Conn, hungUp func())) {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	var serving sync.WaitGroup
	clients := make([]net.Conn, t.size)
	for i := range clients {
		clients[i] = must(new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String()))
		conn := must(listener.Accept())
		serving.Add(1)
		serve(conn, func() {
			check(conn.Close())
			serving.Done()
		})
	}
	t.repeat(len(clients), 1, func(i int) func() {
		message, reply := make([]byte, messageSize), make([]byte, messageSize)
		return func() {
			message[0]++
			must(clients[i].Write(message))
			must(io.ReadFull(clients[i], reply))
			if bytes.Equal(message, reply) {
				t.done.add(1)
			}
		}
	})
	for _, client := range clients {
		check(client.Close())
	}
	serving.Wait()
	check(listener.Close())
}

func echoOnIO(t *trial) {
	type reading struct{}
	env, closePool := openPool(defaultLimit)
	defer closePool()
	echo(t, func(conn net.Conn, hungUp func()) {
		buf := make([]byte, messageSize)
		server := must(work.NewIO(conn, func(_ *work.Instance, server *work.IO, c work.Completion) {
			switch {
			case c.Err != nil:
				check(server.Close())
				hungUp()
			case c.Tag == reading{}:
				check(server.Write(buf[:c.N], nil))
			default:
				check(server.Read(buf, reading{}))
			}
		}, env))
		check(server.Read(buf, reading{}))
	})
}

func echoOnGoroutines(t *trial) {
	echo(t, func(conn net.Conn, hungUp func()) {
		go func() {
			defer hungUp()
			buf := make([]byte, messageSize)
			for {
				n, err := conn.Read(buf)
				if err != nil {
					return
				}
				must(conn.Write(buf[:n]))
			}
		}()
	})
}
