package testenv

import (
	"net"
	"os/exec"
	"sync"
	"testing"
)

// A child holds its parent's sockets between fork and exec.
func TestAnAddressStaysFreeWhileProcessesStart(t *testing.T) {
	var starting sync.WaitGroup
	t.Cleanup(starting.Wait)
	for range 4 {
		starting.Go(func() {
			for t.Context().Err() == nil {
				_ = exec.Command("true").Run()
			}
		})
	}
	for range 500 {
		listener, err := net.Listen("tcp", FreeAddr(t))
		Must(t, err)
		Must(t, listener.Close())
	}
}
