package conformance_test

func (s *stage) saysCompletion(c call) { s.notef("%s: %s%s", c.tag, c.data, c.failure) }

func (s *stage) pipeIO(env environment, cb callback) (pipe, ioObject) {
	p := s.newPipe(readWrite)
	return p, s.newIO(env, p, cb)
}

// withIO runs a scenario with an I/O object on a pipe that notes each completion.
func withIO(run func(*stage, pipe, ioObject)) func(*stage) {
	return func(s *stage) {
		p, o := s.pipeIO(s.serial(), s.saysCompletion)
		run(s, p, o)
	}
}

var ioScenarios = []scenario{
	{documented, "each read in flight completes with its own tag and count", "first: ab, second: c", withIO(func(s *stage, p pipe, o ioObject) {
		o.read("first", 8)
		o.read("second", 8)
		p.send("ab")
		s.await(1)
		p.send("c")
		s.await(2)
	})},
	{documented, "a write completes with its count", "write: abc, received abc", withIO(func(s *stage, p pipe, o ioObject) {
		o.write("write", "abc")
		received := p.receive(8)
		s.await(1)
		s.note("received " + received)
	})},
	{documented, "an operation that succeeds at once still has its callback", "read: abc", withIO(func(s *stage, p pipe, o ioObject) {
		p.send("abc")
		s.settle()
		o.read("read", 8)
		s.await(1)
	})},
	{documented, "an operation that is refused has no callback to await", invalid + ", returned", func(s *stage) {
		o := s.newIO(s.serial(), s.newPipe(readOnly), s.saysCompletion)
		o.write("write", "abc")
		o.wait(runPending)
		s.settle()
		s.note("returned")
	}},
	{documented, "an operation that fails in flight completes with the error", "read: " + endOfStream, withIO(func(s *stage, p pipe, o ioObject) {
		o.read("read", 8)
		p.hangUp()
		s.await(1)
	})},
	{documented, "an operation that would fail at once is refused", endOfStream, withIO(func(s *stage, p pipe, o ioObject) {
		p.hangUp()
		o.read("read", 8)
		s.await(1)
	})},
	{documented, "an aborted operation completes with no bytes", "first: " + aborted + ", second: a", withIO(func(s *stage, p pipe, o ioObject) {
		o.read("first", 8)
		s.settle()
		o.abort()
		s.await(1)
		o.read("second", 8)
		p.send("a")
		s.await(2)
	})},
	{documented, "waiting for an IO object awaits operations in flight", "sending, read: a, returned", withIO(func(s *stage, p pipe, o ioObject) {
		o.read("read", 8)
		s.start(func() {
			o.wait(runPending)
			s.note("returned")
		})
		s.note("sending")
		p.send("a")
		s.await(3)
	})},
	{documented, "cancelling an IO object does not await operations in flight", "returned", withIO(func(s *stage, _ pipe, o ioObject) {
		o.read("read", 8)
		o.wait(cancelPending)
		s.settle()
		s.note("returned")
	})},
	{open, "a cancelled operation stays in flight, and takes data", "second: b", withIO(func(s *stage, p pipe, o ioObject) {
		o.read("first", 1)
		s.settle()
		o.wait(cancelPending)
		p.send("ab")
		s.pause(soon)
		o.read("second", 1)
		s.await(1)
	})},
	{documented, "an operation outlives the closing of its IO object", "read: a", withIO(func(s *stage, p pipe, o ioObject) {
		o.read("read", 8)
		o.close()
		s.settle()
		p.send("a")
		s.await(1)
	})},
	{open, "queued completions arrive oldest first", "first: a, second: b, third: c", func(s *stage) {
		env, g := s.held()
		p, o := s.pipeIO(env, s.saysCompletion)
		for _, tag := range []string{"first", "second", "third"} {
			o.read(tag, 1)
		}
		p.send("abc")
		s.pause(soon)
		g.open()
		s.await(3)
	}},
	{open, "a handle can be bound only once", invalid + ", tried", withIO(func(s *stage, p pipe, _ ioObject) {
		s.newIO(s.serial(), p, s.saysCompletion)
		s.note("tried")
	})},
}
