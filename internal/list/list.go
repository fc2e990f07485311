// Package list is a doubly linked list whose nodes live inside their values, so
// that joining and leaving it allocate nothing. It has no lock of its own.
package list

// Node links a value into one list. It may leave and join again, but never moves to another.
type Node[T any] struct {
	prev, next *Node[T]
	Value      T
}

// List is a doubly linked list. Its zero value is empty.
type List[T any] struct {
	front, back *Node[T]
}

// Front returns the oldest node, or nil.
func (l *List[T]) Front() *Node[T] { return l.front }

// Back returns the newest node, or nil.
func (l *List[T]) Back() *Node[T] { return l.back }

// Next returns the node that is behind n, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// Has reports whether n is in the list.
func (l *List[T]) Has(n *Node[T]) bool { return n.prev != nil || l.front == n }

// PushBack adds n, which must not be in the list.
func (l *List[T]) PushBack(n *Node[T]) {
	n.prev = l.back
	if l.back == nil {
		l.front = n
	} else {
		l.back.next = n
	}
	l.back = n
}

// PushFront adds n before all the others.
func (l *List[T]) PushFront(n *Node[T]) {
	n.next = l.front
	if l.front == nil {
		l.back = n
	} else {
		l.front.prev = n
	}
	l.front = n
}

// Remove takes n out, and reports whether it was in.
func (l *List[T]) Remove(n *Node[T]) bool {
	if !l.Has(n) {
		return false
	}
	prev, next := n.prev, n.next
	if prev == nil {
		l.front = next
	} else {
		prev.next, n.prev = next, nil
	}
	if next == nil {
		l.back = prev
	} else {
		next.prev, n.next = prev, nil
	}
	return true
}

// Values returns a copy of the values, oldest first.
func (l *List[T]) Values() []T {
	var values []T
	for n := l.front; n != nil; n = n.next {
		values = append(values, n.Value)
	}
	return values
}
