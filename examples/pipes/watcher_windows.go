package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/overlapped"
)

func openDirectory(path string) (windows.Handle, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	return windows.CreateFile(name, windows.FILE_LIST_DIRECTORY, share, nil, windows.OPEN_EXISTING,
		windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OVERLAPPED, 0)
}

// watch calls report for each file that comes or goes in dir, until an error ends that, which it gives to fail.
// Windows records changes from the first call on, so watch returns once that has been made.
func watch(dir windows.Handle, report func(string), fail func(error), env environ.CallbackEnviron) error {
	buf, begun := make([]byte, 64<<10), make(chan struct{})
	announce := sync.OnceFunc(func() { close(begun) })
	read := func(ctx context.Context) (uint32, error) {
		defer announce() // even if the call could not be made
		return overlapped.Do(ctx, dir, func(o *windows.Overlapped) error {
			defer announce()
			return windows.ReadDirectoryChanges(dir, &buf[0], uint32(len(buf)), false, windows.FILE_NOTIFY_CHANGE_FILE_NAME, nil, o, 0)
		})
	}
	reads, err := work.NewOp(func(_ *work.Instance, reads *work.Op[uint32], n uint32, err error) {
		switch {
		case err != nil && !errors.Is(err, windows.ERROR_NOTIFY_ENUM_DIR):
			fail(fmt.Errorf("watching the directory: %w", err))
			return
		case n == 0:
			report("overflow") // more has changed than the buffer holds
		default:
			describe(buf[:n], report)
		}
		fail(reads.Start(context.Background(), read))
	}, nil, env)
	if err == nil {
		err = reads.Start(context.Background(), read)
	}
	if err == nil {
		<-begun
	}
	return err
}

// describe reports each of a chain of FILE_NOTIFY_INFORMATION records.
func describe(records []byte, report func(string)) {
	for {
		record := (*windows.FileNotifyInformation)(unsafe.Pointer(&records[0]))
		name := windows.UTF16ToString(unsafe.Slice(&record.FileName, record.FileNameLength/2))
		switch record.Action {
		case windows.FILE_ACTION_ADDED, windows.FILE_ACTION_RENAMED_NEW_NAME:
			report("added " + name)
		case windows.FILE_ACTION_REMOVED, windows.FILE_ACTION_RENAMED_OLD_NAME:
			report("removed " + name)
		}
		if record.NextEntryOffset == 0 {
			return
		}
		records = records[record.NextEntryOffset:]
	}
}
