package workers

import (
	"slices"
	"time"

	"github.com/threadpool/threadpool/internal/config"
)

// machine runs a real Group on a model of Go's scheduler, with any number of processors and on one goroutine.
// Each processor has a run queue and a slot for the goroutine that is next, which inherits the time slice.
// Timers fire when it schedules, and a goroutine that is pre-empted goes to the global queue. One that leaves Go
// gives up its processor, and if it computes there it shares the cores with the others that do.
type machine struct {
	Group
	held      int           // permits
	tick      time.Duration // the model's resolution
	timerStep time.Duration // timers fire only at multiples of this
	monitor   time.Duration // how often the runtime looks for goroutines to pre-empt

	clock   time.Duration
	cpus    []*cpu
	on      *cpu // whose goroutine is calling the group
	global  []*goroutine
	parked  []*goroutine
	outside []*goroutine    // in C or in a system call
	spent   time.Duration   // processor time
	pending map[*alarm]bool // has a timer in the model
	rings   map[*alarm]func()

	backlog   [3]int
	script    func(rank int) []step // for the callback that is starting
	callbacks int                   // that have started and not ended
	most      int                   // at once
	ended     [3]int
}

type cpu struct {
	current, next *goroutine
	queue, timers []*goroutine
	sliceStart    time.Duration
	schedules     int
	trace         trace
}

type goroutine struct {
	worker  *Worker // nil for an alarm's, and for one that only computes
	alarm   *alarm
	steps   []step
	wakeAt  time.Duration
	rank    int
	busy    bool
	entered bool // a step outside Go, and still has its processor
}

type step struct {
	compute, sleep time.Duration
	outside        bool // of Go
}

const forever = 1000 * time.Hour

func newMachine(procs, others int, script func(rank int) []step) *machine {
	m := &machine{tick: 50 * time.Microsecond, monitor: timeSlice, clock: time.Hour, script: script}
	m.Init(m, &config.Config{Max: config.DefaultMax})
	m.sensors, m.policy.procs, m.timerStep = m, procs, 1
	m.pending, m.rings = map[*alarm]bool{}, map[*alarm]func(){}
	for _, a := range []*alarm{&m.poller, &m.reviewer} {
		m.rings[a], a.ring = a.ring, func() {}
	}
	m.resize(procs)
	for range others {
		m.global = append(m.global, &goroutine{steps: []step{{compute: forever}}})
	}
	for range config.DefaultMax {
		m.mu.Lock()
		w := m.add()
		m.join(w)
		m.mu.Unlock()
		w.Park()
		m.parked = append(m.parked, &goroutine{worker: w})
	}
	return m
}

// resize is runtime.GOMAXPROCS.
func (m *machine) resize(procs int) {
	for _, c := range m.cpus[min(procs, len(m.cpus)):] {
		m.global = append(m.global, slices.DeleteFunc(append(c.queue, c.current, c.next), func(g *goroutine) bool { return g == nil })...)
		m.cpus[0].timers = append(m.cpus[0].timers, c.timers...)
	}
	for m.cpus = m.cpus[:min(procs, len(m.cpus))]; len(m.cpus) < procs; {
		m.cpus = append(m.cpus, new(cpu))
	}
}

func (m *machine) first() (rank int, ok bool) {
	rank = slices.IndexFunc(m.backlog[:], func(n int) bool { return n > 0 })
	return rank, rank >= 0
}

func (m *machine) Ready() (rank int, ok bool) {
	rank, ok = m.first()
	return rank, ok && m.held < m.max
}

func (m *machine) Busy() int           { return m.held }
func (*machine) Backlog() int64        { panic("only pinned pools ask") }
func (*machine) Run(*Worker)           { panic("every worker has been made") }
func (*machine) Trim()                 {}
func (*machine) Stopped()              {}
func (m *machine) now() time.Duration  { return m.clock }
func (m *machine) used() time.Duration { return m.spent }
func (*machine) fake() bool            { return false }

func (m *machine) swapTrace(t trace) trace {
	t, m.on.trace = m.on.trace, t
	return t
}

func (m *machine) load() load {
	l := load{procs: len(m.cpus), cores: len(m.cpus), runnable: len(m.global), outside: len(m.outside)}
	for _, c := range m.cpus {
		if l.runnable += len(c.queue); c.next != nil {
			l.runnable++
		}
		if c.current != nil {
			l.running++
		}
	}
	return l
}

func (m *machine) submit(rank, n int) {
	m.backlog[rank] += n
	m.on = m.cpus[0]
	m.Notify()
	m.readyWoken()
}

// readyWoken follows each call of the group, which may have woken a worker or set its timer.
func (m *machine) readyWoken() {
	if last := len(m.parked) - 1; last >= 0 && len(m.parked[last].worker.wake) > 0 {
		if m.parked[last].worker.Sleep() { // or else it has been retired
			m.on.ready(m.parked[last])
		}
		m.parked = m.parked[:last]
	}
	m.startTimer(&m.poller, pollInterval)
	m.startTimer(&m.reviewer, reviewInterval)
}

func (m *machine) startTimer(a *alarm, d time.Duration) {
	if a.isSet && !m.pending[a] {
		m.pending[a] = true
		m.sleep(&goroutine{alarm: a}, d)
	}
}

func (m *machine) sleep(g *goroutine, d time.Duration) {
	g.wakeAt = (m.clock + d + m.timerStep - 1).Truncate(m.timerStep)
	m.on.timers = append(m.on.timers, g)
}

func (c *cpu) ready(g *goroutine) {
	if c.next != nil {
		c.queue = append(c.queue, c.next)
	}
	c.next = g
}

func pop(queue *[]*goroutine) (g *goroutine) {
	if len(*queue) > 0 {
		g, *queue = (*queue)[0], (*queue)[1:]
	}
	return g
}

func (m *machine) fireTimers(of, on *cpu) {
	of.timers = slices.DeleteFunc(of.timers, func(g *goroutine) bool {
		if g.wakeAt <= m.clock {
			on.ready(g)
		}
		return g.wakeAt <= m.clock
	})
}

func (m *machine) schedule(c *cpu) (g *goroutine) {
	m.fireTimers(c, c)
	if c.schedules%61 == 0 {
		g = pop(&m.global)
	}
	if g == nil && c.next != nil {
		g, c.next = c.next, nil
		return g
	}
	for _, queue := range []*[]*goroutine{&c.queue, &m.global} {
		if g == nil {
			g = pop(queue)
		}
	}
	for _, victim := range m.cpus {
		if g == nil && victim.current != nil {
			if g = pop(&victim.queue); g == nil {
				m.fireTimers(victim, victim)
				g, victim.next = victim.next, nil
			}
		}
	}
	c.schedules, c.sliceStart = c.schedules+1, m.clock
	return g
}

// run lets time pass.
func (m *machine) run(d time.Duration) {
	for end := m.clock + d; m.clock < end; m.clock += m.tick {
		m.runOutside()
		for _, m.on = range m.cpus {
			c := m.on
			if c.current != nil && m.clock%m.monitor == 0 && m.clock-c.sliceStart >= timeSlice {
				m.global, c.current = append(m.global, c.current), nil
			}
			for c.current == nil || !m.advance(c.current) {
				c.current = nil // so that it steals nothing from itself
				if c.current = m.schedule(c); c.current == nil {
					break
				}
			}
		}
	}
}

// runOutside lets a tick pass for the goroutines that are outside Go.
func (m *machine) runOutside() {
	computing := 0
	for _, g := range m.outside {
		if g.steps[0].compute > 0 {
			computing++
		}
	}
	spent := m.tick * time.Duration(min(computing, len(m.cpus)))
	m.spent += spent
	m.outside = slices.DeleteFunc(m.outside, func(g *goroutine) bool {
		s := &g.steps[0]
		if s.compute > 0 {
			s.compute -= spent / time.Duration(computing)
		} else {
			s.sleep -= m.tick
		}
		if s.compute > 0 || s.sleep > 0 {
			return false
		}
		g.steps, m.global = g.steps[1:], append(m.global, g)
		return true
	})
}

// advance runs a goroutine for one tick, and reports false if it blocks or ends first.
func (m *machine) advance(g *goroutine) bool {
	for len(g.steps) > 0 || m.nextCallback(g) {
		switch s := &g.steps[0]; {
		case s.outside && g.entered:
			g.entered, m.outside = false, append(m.outside, g)
			return false
		case s.outside:
			g.entered = true // the runtime takes a moment to hand the processor on
			return true
		case s.compute > 0:
			s.compute -= m.tick
			m.spent += m.tick
			return true
		case s.sleep > 0:
			m.sleep(g, s.sleep)
			s.sleep = 0
			return false
		}
		g.steps = g.steps[1:]
	}
	return false
}

// nextCallback is the worker's loop. It reports false once the goroutine has parked or ended.
func (m *machine) nextCallback(g *goroutine) bool {
	defer m.readyWoken()
	w := g.worker
	if w == nil {
		m.pending[g.alarm] = false
		m.rings[g.alarm]()
		return false
	}
	if g.busy {
		m.callbacks--
		m.ended[g.rank]++
	}
	permit := g.busy || m.held < m.max
	if permit && !g.busy {
		m.held++
	}
	rank, ready := m.first()
	if g.busy = permit && ready && (w.Active(rank) || w.Admit(rank)); g.busy {
		m.backlog[rank]--
		m.callbacks++
		g.rank, g.steps, m.most = rank, m.script(rank), max(m.most, m.callbacks)
		w.Relay()
		return true
	}
	if permit {
		w.Search()
		m.held--
	}
	w.Park()
	m.parked = append(m.parked, g)
	return false
}
