// Package celery reads demand from Celery's queues, on Redis or RabbitMQ.
package celery

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/autoscale/demand/internal/amqpconn"
	"github.com/bellows/bellows/autoscale/demand/internal/reading"
	"github.com/bellows/bellows/autoscale/demand/internal/redissession"
	"github.com/bellows/bellows/internal/credentials"
)

func init() { demand.Register[Source]("celery") }

// DefaultQueue is the one that a Celery worker takes when it is given none.
const DefaultQueue = "celery"

// A Source counts the tasks that wait in Celery queues, at every priority, and
// on Redis also the unacknowledged ones. By default Celery acknowledges a task
// as it starts, so the broker cannot say what is running: busy workers stand in for that.
type Source struct {
	// Server has the broker's URL: redis://, rediss://, unix://, amqp:// or amqps://.
	demand.Server
	// Queues are names, without repeats. Default: [DefaultQueue].
	Queues []string
	// GlobalKeyPrefix is the application's transport option global_keyprefix, which only Redis has.
	GlobalKeyPrefix string `json:",omitempty"`
}

// Read connects and counts once.
func (s Source) Read(ctx context.Context) (autoscale.Demand, error) {
	return reading.Once(ctx, s.Open(nil))
}

// Open implements [demand.Opener]. On Redis, the session hears of each new task.
func (s Source) Open(changed func()) demand.Session {
	if len(s.Queues) == 0 {
		s.Queues = []string{DefaultQueue}
	}
	if strings.HasPrefix(strings.ToLower(s.URL), "amqp") {
		return &amqpSession{amqpconn.Client{Server: credentials.Server(s.Server)}, s.Queues}
	}
	return redissession.Open("celery", s.Server, changed, newRedisReader(s.GlobalKeyPrefix, s.Queues).read)
}

type amqpSession struct {
	amqpconn.Client
	queues []string
}

func (s *amqpSession) Read(ctx context.Context) (d autoscale.Demand, err error) {
	var missing []string
	for _, queue := range s.queues {
		ready, err := s.Ready(ctx, queue)
		if errors.Is(err, amqpconn.ErrNoQueue) {
			missing = append(missing, queue) // Celery declares a queue with its first task
		} else if err != nil {
			return autoscale.Demand{}, fmt.Errorf("celery: %w", err)
		}
		d.Queued += ready
	}
	d.Note = noteUndeclared(missing)
	return d, nil
}

func noteUndeclared(queues []string) string {
	if len(queues) == 0 {
		return ""
	}
	return fmt.Sprintf("the broker does not know %q: no task has been sent there yet, or the name or the URL is wrong", queues)
}
