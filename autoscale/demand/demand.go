// Package demand reads a pool's backlog from the system that holds it, and
// retires workers through engines that need to be told. Each queue and engine
// has a subpackage, so a program links only the clients that it imports.
//
// A source is a plain value that holds settings and no state, so it is safe
// for concurrent use and does no I/O until it is read. A reading is complete or
// it is an error: nothing that is missing, garbled or too large counts as zero.
// Errors never show a password, a token or the query part of a URL.
package demand

import (
	"context"
	"time"

	"github.com/bellows/bellows/autoscale"
)

// A Source tells how much work there is.
type Source interface {
	// Read returns one snapshot. The caller's ctx carries the timeout.
	Read(ctx context.Context) (autoscale.Demand, error)
}

// A Retirer is a Source whose engine must agree before a worker is stopped.
type Retirer interface {
	// Retire returns nil once the executor with this id may be stopped. After an
	// error, try again later. After nil, do not: the engine may have forgotten the
	// worker, and one that it does not know is an error, since that may be at
	// work under another name.
	Retire(ctx context.Context, id string) error
}

// A SlotCounter is a Source that must know how many items one worker runs at once.
type SlotCounter interface {
	// WithSlots returns the source for a pool whose workers have this many slots.
	WithSlots(slots int) Source
}

// A Pacer is a Source that is worth reading more than once a second. While its
// readings are slow, they are spread out again, up to a second apart.
type Pacer interface {
	// Interval returns the time between readings for a pool that sets none.
	Interval() time.Duration
}

// An Opener is a Source that is best read over a connection that lasts.
type Opener interface {
	// Open does no I/O. If changed is not nil, the Session calls it, from any
	// goroutine, when the server says that a new reading may differ from the last.
	Open(changed func()) Session
}

// A Session connects when it is read, and again after a failure. It is not safe for concurrent use.
type Session interface {
	Source
	Close()
}

// A RedisQueue is a Source whose workers take their items from one key of a Redis server.
type RedisQueue interface {
	RedisKey() (server Server, key string)
}

// A Server says where a queue's server is, and how to be let in. Its files are
// read for each new connection.
type Server struct {
	// URL may hold a user and a password.
	URL string
	// PasswordFile holds the password. Without it or one in the URL, the password is
	// $BELLOWS_REDIS_PASSWORD or $BELLOWS_RABBITMQ_PASSWORD.
	PasswordFile string
	// CAFile holds the authorities to trust over TLS. Default: the host's.
	CAFile string
	// CertFile and KeyFile hold a certificate to present.
	CertFile, KeyFile string
}
