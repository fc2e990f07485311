package signal

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/internal/errs"
	"github.com/threadpool/threadpool/internal/list"
	"github.com/threadpool/threadpool/internal/xsync"
)

const (
	seatsPerLookout = 63   // WaitForMultipleObjects takes 64 handles, and one is the bell
	maxLookouts     = 2048 // with pinned threads and blocking files, that keeps short of the runtime's 10,000 threads
)

// lookout waits for the handles of many watches on one thread, which it keeps only while any is armed.
//
// It works in rounds: it copies the armed watches, waits for one of those or for its bell, and fires that one. Start
// and Stop change what is armed, and ring the bell for a new round. The round in progress may still take a stopped
// watch's signal, and then fires it; so Stop waits for that round to end, and no signal is taken without being reported.
//
// The system's thread pool cannot stand in for this. It tells whether disarming came too late only through
// SetThreadpoolWaitEx, which Wine lacks, and Wine's can take a signal for a wait that has been disarmed.
type lookout struct {
	bell  windows.Handle // an auto-reset event
	seats int            // how many watches it has, armed or not; under the lock of lookouts
	node  list.Node[*lookout]

	mu         sync.Mutex
	armed      []*seat
	round      []*seat // empty between rounds
	roundEnded sync.Cond
	rung       bool // in this round
	serving    bool // it has a goroutine
}

var lookouts struct {
	sync.Mutex
	count  int
	vacant list.List[*lookout] // those with a free seat
}

// seat is a watch on a handle.
type seat struct {
	lookout *lookout
	handle  windows.Handle // 0 once the watch has left
	unset   bool           // it had no signal as the watch was made, so Start need not look
	fire    func()
}

func adopt(h windows.Handle, unset bool) (Watch, error) {
	l, err := takeSeat()
	if err != nil {
		_ = windows.CloseHandle(h)
		return nil, err
	}
	return &seat{lookout: l, handle: h, unset: unset}, nil
}

func takeSeat() (*lookout, error) {
	shared := !xsync.IsFake(time.Now()) // only a goroutine of a synctest bubble may wake another there
	lookouts.Lock()
	defer lookouts.Unlock()
	if n := lookouts.vacant.Front(); n != nil && shared {
		n.Value.seats++
		if n.Value.seats == seatsPerLookout {
			lookouts.vacant.Remove(n)
		}
		return n.Value, nil
	}
	if lookouts.count == maxLookouts {
		return nil, fmt.Errorf("%w: %d are waiting for handles", errs.ErrThreadLimit, maxLookouts)
	}
	bell, err := windows.CreateEvent(nil, 0, 0, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateEvent", err)
	}
	l := &lookout{bell: bell, seats: 1}
	l.node.Value, l.roundEnded.L = l, &l.mu
	lookouts.count++
	if shared {
		lookouts.vacant.PushBack(&l.node)
	}
	return l, nil
}

// leave closes the handle and gives up the seat, once no round will wait for it.
func (s *seat) leave() {
	if s.handle == 0 {
		return
	}
	_ = windows.CloseHandle(s.handle)
	s.handle = 0
	l := s.lookout
	lookouts.Lock()
	defer lookouts.Unlock()
	l.seats--
	switch l.seats {
	case seatsPerLookout - 1:
		lookouts.vacant.PushBack(&l.node)
	case 0:
		lookouts.vacant.Remove(&l.node)
		lookouts.count--
		_ = windows.CloseHandle(l.bell)
	}
}

func (s *seat) signalled() {
	s.leave()
	s.fire()
}

// poll fires if the signal is there, and reports whether it is still to come. A handle that cannot be waited for is
// never signalled, and must stay out of the rounds, which it would fail.
func (s *seat) poll() (pending bool) {
	state, _ := windows.WaitForSingleObject(s.handle, 0)
	if state == windows.WAIT_OBJECT_0 {
		s.signalled()
	}
	return state == uint32(windows.WAIT_TIMEOUT)
}

func (s *seat) Start(fire func()) {
	s.fire = fire
	if !s.unset && !s.poll() {
		return
	}
	l := s.lookout
	l.mu.Lock()
	defer l.mu.Unlock()
	l.armed = append(l.armed, s)
	l.ring()
	if !l.serving {
		l.serving = true
		go l.serve()
	}
}

func (s *seat) Stop() {
	s.lookout.withdraw(s)
	s.leave()
}

func (s *seat) expire() {
	s.lookout.withdraw(s)
	if s.handle != 0 {
		s.poll()
	}
	s.leave()
}

// withdraw returns once the lookout has done with s, whether or not it has fired it.
func (l *lookout) withdraw(s *seat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.disarm(s)
	for slices.Contains(l.round, s) {
		l.ring()
		l.roundEnded.Wait()
	}
}

func (l *lookout) disarm(s *seat) {
	l.armed = slices.DeleteFunc(l.armed, func(other *seat) bool { return other == s })
}

// ring ends the round in progress, if there is one.
func (l *lookout) ring() {
	if len(l.round) > 0 && !l.rung {
		l.rung = true
		_ = windows.SetEvent(l.bell) // it is open while any seat is taken
	}
}

// serve makes rounds while anything is armed. A round costs as much as its handles, so during a burst of arming it
// pauses between them, and each takes in many watches. Any signal or Stop ends the burst.
func (l *lookout) serve() {
	const burstRounds, burstPause = 4, time.Millisecond
	l.mu.Lock()
	defer l.mu.Unlock()
	for growing := 0; len(l.armed) > 0; {
		before := len(l.armed)
		fired := l.makeRound()
		growing++
		if fired || len(l.armed) <= before {
			growing = 0
		}
		if growing >= burstRounds {
			l.mu.Unlock()
			time.Sleep(burstPause)
			l.mu.Lock()
		}
	}
	l.serving = false
}

// makeRound waits for an armed watch or the bell, and reports whether it fired a watch. It needs the lock, and lets go meanwhile.
func (l *lookout) makeRound() (fired bool) {
	l.round, l.rung = append(l.round, l.armed...), false
	handles := make([]windows.Handle, 0, seatsPerLookout+1)
	for _, s := range l.round {
		handles = append(handles, s.handle)
	}
	handles = append(handles, l.bell) // last, so that ringing cannot starve the rest
	l.mu.Unlock()
	which, err := windows.WaitForMultipleObjects(handles, false, windows.INFINITE)
	if err != nil { // somebody has closed a handle that was not theirs
		errs.Crash(os.NewSyscallError("threadpool: WaitForMultipleObjects", err))
	}
	l.mu.Lock()
	fired = which < uint32(len(l.round))
	if fired {
		l.disarm(l.round[which])
		l.round[which].signalled()
	}
	clear(l.round)
	l.round = l.round[:0]
	l.roundEnded.Broadcast()
	return fired
}
