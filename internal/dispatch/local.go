package dispatch

// LocalKey names a kind of value of which each worker has its own.
type LocalKey struct{ _ byte } // not empty, so that each has its own address

// Local is a value that a worker closes as it ends.
type Local interface{ Close() }

// Local returns the worker's value for key, or nil.
func (f *Frame) Local(key *LocalKey) Local { return f.worker.locals[key] }

// SetLocal gives the worker its value for key.
func (f *Frame) SetLocal(key *LocalKey, value Local) {
	w := f.worker
	if w.locals == nil {
		w.locals = make(map[*LocalKey]Local)
	}
	w.locals[key] = value
	w.exits = append(w.exits, value.Close)
}
