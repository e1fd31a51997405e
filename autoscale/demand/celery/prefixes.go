package celery

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/bellows/bellows/internal/redisconn"
)

const (
	// keysPerSearch bounds a reading, since the database may hold millions of other keys.
	keysPerSearch = 1000
	maxPrefixes   = 10
)

// A prefixSearch finds the values of global_keyprefix that a database has, a little at each reading.
// They are only pointed out, never followed: a prefix is there to keep one application's tasks from another's.
type prefixSearch struct {
	cursor uint64
	others []string
}

// advance looks at some more keys, and returns a note on any prefixes but own.
func (s *prefixSearch) advance(conn *redisconn.Conn, own string) (note string, _ error) {
	var keys []string
	reply, err := redis.Values(conn.Call("SCAN", s.cursor, "MATCH", "*"+bindingsPrefix+"*", "COUNT", keysPerSearch))
	if err == nil {
		_, err = redis.Scan(reply, &s.cursor, &keys)
	}
	// A user who may not SCAN can still count.
	if _, refused := errors.AsType[redis.Error](err); err != nil && !refused {
		return "", err
	}
	for _, key := range keys {
		prefix, _, _ := strings.Cut(key, bindingsPrefix)
		if prefix != own && len(s.others) < maxPrefixes && !slices.Contains(s.others, prefix) {
			s.others = append(s.others, prefix)
		}
	}
	if len(s.others) == 0 {
		return "", nil
	}
	slices.Sort(s.others)
	return fmt.Sprintf("; it has queues under the prefixes %.60q, so set global_keyprefix if one is your application's", s.others), nil
}
