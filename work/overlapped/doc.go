// Package overlapped makes any overlapped call of Windows take a context, so that a work.Op can start and abort it:
// ConnectNamedPipe, DeviceIoControl, ReadDirectoryChangesW, LockFileEx and the rest. Together they stand for
// StartThreadpoolIo and the call that follows it. For reads and writes, give the handle to work.NewIO.
//
// On other systems the package is empty.
package overlapped
