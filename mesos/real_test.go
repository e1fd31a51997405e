//go:build mesos

package mesos

import (
	"testing"

	"github.com/bellows/bellows/internal/testenv"
	"github.com/bellows/bellows/internal/testenv/mesostest"
)

// A master answers the kill of an unknown task with an update, which shows that it acted on the call.
func TestRealMesosActsOnEveryPipelinedCall(t *testing.T) {
	r := run(t, nil, Options{Master: mesostest.StartMaster(t).Addr})
	session, calls := <-r.sessions, kills()
	called := make(chan error, 1)
	go func() { called <- session.Call(t.Context(), calls...) }()

	for answered := map[string]bool{}; len(answered) < len(calls); {
		select {
		case event := <-r.events:
			answered[event.Update.Status.TaskId.Value] = true
		case err := <-r.problems:
			t.Fatalf("after %d updates: %v", len(answered), err)
		}
	}
	testenv.Must(t, <-called)
}
