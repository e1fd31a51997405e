package supervisor

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/bellows/bellows/reason"
)

// checkTimeout is how long one try of the readiness check may take.
const checkTimeout = time.Minute

// A checkResult is the result of one try of the readiness check.
type checkResult struct {
	problem reason.Reason // zero if the worker is ready
	// late says that the try began after an order to stop.
	late bool
}

// checkReadiness tries the check until it passes. An order to stop makes it try
// at once, since a worker that is still starting need not be waited for.
func (w *worker) checkReadiness(ctx context.Context, checks chan<- checkResult) {
	for first := time.Now(); ; {
		began, v := time.Now(), checkResult{late: w.orders.given() != 0}
		v.problem = w.tryReadiness(ctx)
		select {
		case checks <- v:
		case <-ctx.Done():
			return
		}
		if v.problem.IsZero() {
			if w.serves() {
				w.watchHealth(ctx)
			}
			return
		}
		ordered := w.orders.first.Done()
		if v.late {
			ordered = nil
		}
		select {
		case <-time.After(readinessPause(time.Since(first), time.Since(began), w.task.Interval, w.serves())):
		case <-ordered:
		case <-ctx.Done():
			return
		}
	}
}

// readinessPause adds about a twentieth to the time that a worker takes to start.
// It grows with the last try, since the check takes CPU from the worker. A server's
// check may take more, because requests are waiting for it to pass.
func readinessPause(waited, lastTry, interval time.Duration, serves bool) time.Duration {
	rest := 20 * lastTry
	if serves {
		rest = lastTry
	}
	return min(max(10*time.Millisecond, waited/20, rest), interval)
}

func (w *worker) tryReadiness(ctx context.Context) (problem reason.Reason) {
	if w.serves() {
		if problem = w.findEndpoint(ctx); !problem.IsZero() || len(w.task.Ready.Command) == 0 {
			return problem
		}
	}
	notReady := func(what, quote string) reason.Reason {
		return reason.Reason{Code: reason.NotReady, Message: "the readiness check, which " + what, Quote: quote}
	}
	// Only the latest try is kept, or minutes of failures would bury the worker's own output.
	output, err := os.Create(w.files.readyOutput)
	if err != nil {
		return notReady("could not start", err.Error())
	}
	defer output.Close()
	check, err := w.shell.startHelper(w.task.Ready.Command, output)
	if err != nil {
		return notReady("could not start", w.redactor.head(err.Error()))
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	select {
	case <-check.Done():
	case <-ctx.Done():
		check.Kill()
		return notReady(fmt.Sprintf("gave no answer in %v", checkTimeout), "")
	}
	if status := check.Wait(); status != 0 {
		return notReady(describeExit(status), w.redactor.tail(outputFile{path: w.files.readyOutput}.end()))
	}
	return reason.Reason{}
}
