package celery

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/internal/redisconn"
)

// The keys of Kombu, Celery's messaging library. A queue is a list under its own name.
// Every key follows the application's global_keyprefix, but the names within values do not.
const (
	// unackedKey is a hash of the messages that workers hold, of all queues, by delivery tag.
	unackedKey = "unacked"
	// unackedIndexKey is a sorted set of those tags, by the time of delivery.
	unackedIndexKey = "unacked_index"
	// bindingsPrefix and an exchange's name is a set of routing key, pattern and queue, with separator between them.
	bindingsPrefix = "_kombu.binding."
	separator      = "\x06\x16"
)

// newestUnacked bounds a reading, since workers hold any number of tasks that are scheduled for later.
const newestUnacked = 1000

type redisReader struct {
	prefix string
	queues []string
	// unseen are the queues of which there has been no sign yet.
	unseen []string
	search prefixSearch
	// held is the unacknowledged messages of the last reading, so that each is fetched once.
	held map[string]message
}

// A message is what matters of an unacknowledged task.
type message struct {
	ours bool
	due  time.Time
}

func newRedisReader(prefix string, queues []string) *redisReader {
	return &redisReader{prefix: prefix, queues: queues, unseen: slices.Clone(queues)}
}

// lists returns the keys that a queue may have: one for each priority, with
// Kombu's separator or the colon that Celery's manual suggests.
func (r *redisReader) lists(queues ...string) (keys []string) {
	for _, queue := range queues {
		key := r.prefix + queue
		keys = append(keys, key)
		for priority := 1; priority <= 9; priority++ {
			keys = append(keys, key+separator+strconv.Itoa(priority), key+":"+strconv.Itoa(priority))
		}
	}
	return keys
}

func (r *redisReader) read(conn *redisconn.Conn) (d autoscale.Demand, err error) {
	if d.Note, err = r.checkNames(conn); err != nil {
		return d, err
	}
	// In this order, a task that is taken meanwhile is not counted twice.
	if d.Held, err = r.countHeld(conn); err == nil {
		d.Queued, err = r.countQueued(conn)
	}
	return d, err
}

// checkNames returns a note on the queues of which there has been no sign.
func (r *redisReader) checkNames(conn *redisconn.Conn) (string, error) {
	for _, queue := range slices.Clone(r.unseen) {
		if found, err := conn.AnyExists(append(r.lists(queue), r.prefix+bindingsPrefix+queue)...); err != nil {
			return "", err
		} else if found {
			r.unseen = slices.DeleteFunc(r.unseen, func(name string) bool { return name == queue })
		}
	}
	if len(r.unseen) == 0 {
		return "", nil
	}
	hint, err := r.search.advance(conn, r.prefix)
	return noteUndeclared(r.unseen) + hint, err
}

func (r *redisReader) countQueued(conn *redisconn.Conn) (total int, err error) {
	keys := r.lists(r.queues...)
	if found, err := conn.AnyExists(keys...); !found {
		return 0, err
	}
	var commands []redisconn.Command
	for _, key := range keys {
		commands = append(commands, redisconn.Command{"LLEN", key})
	}
	lengths, err := redis.Ints(conn.Atomically(commands...))
	for _, n := range lengths {
		total += n
	}
	return total, err
}

// countHeld counts the unacknowledged tasks of our queues. All that are not yet
// due count as one, since one worker can wait for them all.
func (r *redisReader) countHeld(conn *redisconn.Conn) (int, error) {
	all, err := redis.Int(conn.Call("HLEN", r.prefix+unackedKey))
	if err != nil || all == 0 {
		return 0, err
	}
	listing := redisconn.Command{"HKEYS", r.prefix + unackedKey}
	if all > newestUnacked {
		listing = redisconn.Command{"ZREVRANGE", r.prefix + unackedIndexKey, 0, newestUnacked - 1}
	}
	tags, err := redis.Strings(conn.Call(listing...))
	if err == nil {
		err = r.fetch(conn, tags)
	}
	due, later, now := 0, 0, time.Now()
	for _, m := range r.held {
		switch {
		case !m.ours:
		case m.due.After(now):
			later = 1
		default:
			due++
		}
	}
	return max(due, later), err
}

// fetch makes r.held the messages with these tags.
func (r *redisReader) fetch(conn *redisconn.Conn, tags []string) error {
	held := make(map[string]message, len(tags))
	var fresh []string
	for _, tag := range tags {
		if m, known := r.held[tag]; known {
			held[tag] = m
		} else {
			fresh = append(fresh, tag)
		}
	}
	if r.held = held; len(fresh) == 0 {
		return nil
	}
	entries, err := redis.ByteSlices(conn.Call(redis.Args{"HMGET", r.prefix + unackedKey}.AddFlat(fresh)...))
	for i, entry := range entries {
		if entry == nil {
			continue // it has just been acknowledged
		}
		m, err := r.classify(conn, entry)
		if err != nil {
			return err
		}
		held[fresh[i]] = m
	}
	return err
}

// classify reads an entry of the hash, which is [message, exchange, routing key].
func (r *redisReader) classify(conn *redisconn.Conn, entry []byte) (m message, err error) {
	var (
		task          struct{ Headers struct{ ETA string } }
		exchange, key string
	)
	if json.Unmarshal(entry, &[]any{&task, &exchange, &key}) != nil {
		return m, fmt.Errorf("the hash %q holds an entry that is not a Celery message", r.prefix+unackedKey)
	}
	m.due, _ = time.Parse(time.RFC3339, task.Headers.ETA) // most tasks have none, and are due at once
	if exchange == "" {
		m.ours = slices.Contains(r.queues, key)
		return m, nil
	}
	bindings, err := redis.Strings(conn.Call("SMEMBERS", r.prefix+bindingsPrefix+exchange))
	m.ours = slices.ContainsFunc(r.queues, func(queue string) bool {
		return queue == key || slices.Contains(bindings, key+separator+separator+queue)
	})
	return m, err
}
