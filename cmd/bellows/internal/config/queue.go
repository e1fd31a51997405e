package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/autoscale/demand/celery"
	"github.com/bellows/bellows/autoscale/demand/rq"
	"github.com/bellows/bellows/internal/credentials"
	"github.com/bellows/bellows/internal/redisconn"
)

// A queue has the settings of the sources that read a queue's server.
type queue struct {
	server demand.Server
	// name is a Redis list or a RabbitMQ queue, and names are RQ's or Celery's.
	name          string
	names         []string
	stream, group string
	keyPrefix     string
}

var (
	redisSchemes = []string{"redis", "rediss", "unix"}
	amqpSchemes  = []string{"amqp", "amqps"}
)

var defaultQueues = map[string]string{"rq": rq.DefaultQueue, "celery": celery.DefaultQueue}

// queueKey is the section of one kind of source. A lone value is its URL.
func (s *source) queueKey(kind string, schemes []string, own ...key) key {
	server := &s.queue.server
	keys := slices.Concat([]key{{"url", checked(&server.URL, queueURL(schemes))}}, own, []key{
		{"password_file", text(&server.PasswordFile)},
		{"ca_file", text(&server.CAFile)},
		{"cert_file", text(&server.CertFile)},
		{"key_file", text(&server.KeyFile)},
	})
	return key{kind, shownIf(s.kind == kind, shortSection(keys...))}
}

func queueURL(schemes []string) func(string) (string, error) {
	return func(address string) (string, error) {
		if rest, ok := strings.CutPrefix(address, "pyamqp://"); ok { // Celery's name for its own client
			address = "amqp://" + rest
		}
		u, err := credentials.ParseURL(address, schemes...)
		if err == nil && slices.Contains(redisSchemes, u.Scheme) {
			_, _, err = redisconn.ParseURL(address)
		}
		return address, err
	}
}

func queueName(p *string) setting {
	return checked(p, func(name string) (string, error) {
		switch {
		case strings.TrimSpace(name) == "":
			return "", errors.New("must not be empty")
		case strings.Contains(name, ","):
			return "", errors.New("holds a comma; write several queues as a list, such as [high, default]")
		}
		return name, nil
	})
}

// complete fills in the defaults of a source of this kind, and reports what it lacks.
func (q *queue) complete(kind string, fail func(key, problem string)) {
	if name := defaultQueues[kind]; name != "" && len(q.names) == 0 {
		q.names = []string{name}
	}
	// A repeat would count twice, and another order is the same source.
	slices.Sort(q.names)
	q.names = slices.Compact(q.names)

	scheme, _, _ := strings.Cut(strings.ToLower(q.server.URL), ":")
	secure := scheme == "rediss" || scheme == "amqps"
	switch s := q.server; {
	case (s.CertFile == "") != (s.KeyFile == ""):
		fail("cert_file", "cert_file and key_file go together")
	case !secure && s.URL != "" && s.CAFile+s.CertFile != "":
		fail("url", "must start with rediss:// or amqps:// for a certificate to be used")
	}
	switch {
	case kind == "rabbitmq" && q.name == "":
		fail("queue", "is required")
	case q.keyPrefix != "" && slices.Contains(amqpSchemes, scheme):
		fail("global_keyprefix", "has no effect on RabbitMQ")
	case kind != "redis":
	case q.name == "" && q.stream == "":
		fail("list", "is required, or else stream and group")
	case q.name != "" && q.stream+q.group != "":
		fail("list", "cannot go with stream or group")
	case q.stream != "" && q.group == "":
		fail("group", "is required with stream: the consumer group of the workers")
	}
}
