package values

import "errors"

// In a queue that merges, a key has at most one value that has not started. Later ones must be able to find it, so when it is
// next to run it stays with the key's followers, and only the key is queued. The callback fetches it as it starts.
//
// The user's function is called only in tryMerge, with no room taken and no lock but the stripe's, so that its panic changes
// nothing. An addition that finds, under the lock, that it should have merged starts again.

var errMustMerge = errors.New("the key has a value to merge into")

// unstarted returns the key's value that has not started, or nil if it has none or the queue does not merge. It needs the stripe's
// lock, as do the next two.
func (k *Keyed[K, T]) unstarted(f *followers[K, T]) *T {
	switch {
	case k.merge == nil || f == nil:
		return nil
	case f.isQueued:
		return &f.queued
	case f.retry != nil:
		return &f.retry.value
	case f.values.Len() > 0:
		return f.values.At(0)
	}
	return nil
}

// deposit returns what to queue for a key's next value. A queue that merges keeps the value with the key's followers.
func (k *Keyed[K, T]) deposit(s *stripe[K, T], key K, value T) keyed[K, T] {
	if k.merge == nil {
		return keyed[K, T]{key, value}
	}
	f := s.followersOf(key)
	f.queued, f.isQueued = value, true
	return keyed[K, T]{key: key}
}

// fetch returns the value for something that deposit returned, and removes it from the followers if it was kept there.
func (k *Keyed[K, T]) fetch(s *stripe[K, T], v keyed[K, T]) T {
	if k.merge != nil {
		f := s.keys.entries[v.key]
		v.value, f.queued, f.isQueued = f.queued, v.value, false
	}
	return v.value
}

// tryMerge merges value into the key's value that has not started, and reports whether it has. A retried value is the older one.
func (k *Keyed[K, T]) tryMerge(s *stripe[K, T], key K, value T, retried bool) (merged bool) {
	if k.merge == nil {
		return false
	}
	var pausing *retry[K, T]
	defer func() {
		if pausing != nil {
			pausing.TimedOut()
		}
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.keys.entries[key]
	into := k.unstarted(f)
	switch {
	case into == nil || !k.Accepting():
		return false
	case retried:
		*into = k.merge(value, *into)
	default:
		*into = k.merge(*into, value)
	}
	if f.retry != nil && f.retry.paused {
		pausing = f.retry
	} else if f.retry != nil {
		f.retry.pause = 0
	}
	return true
}
