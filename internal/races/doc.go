// Package races has only tests. They race every kind of submission against closing,
// cancelling, resizing and retirement, on every kind of pool, and check that each callback
// runs once or is reported, that the maximum and the priorities hold, and that every wait ends.
//
// They bite hardest with the build tag "stress". For a longer hunt, raise -rounds:
//
//	go test -tags stress ./internal/races -rounds 100
package races
