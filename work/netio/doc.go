// Package netio has socket calls that take a context, so that a work.Op can start and abort them:
// Win32's AcceptEx, WSARecvFrom and WSASendTo. For ConnectEx there is net.Dialer.DialContext.
//
// Any number of calls may wait on one socket, and the end of one's context ends no other. A call
// that returns its context's error has accepted, received or sent nothing. One that succeeds just
// as its context ends returns its result. The socket's own errors are returned as they are.
//
// A call is interrupted through the socket's deadlines, so those must work, and belong to this
// package: wrap a socket once, set no deadline on it, and limit a call's time with its context.
// Closing the socket is still the caller's job, and ends every call.
package netio
