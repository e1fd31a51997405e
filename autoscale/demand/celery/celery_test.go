//go:build integration

package celery

import (
	"testing"

	"github.com/bellows/bellows/autoscale"
	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/autoscale/demand/internal/demandtest"
	"github.com/bellows/bellows/internal/testenv/queuetest"
)

// prelude's take leaves messages unacknowledged, as a worker that dies does.
const prelude = `
import os, sys
from celery import Celery
from kombu import Exchange, Queue
def connect(**options):
    if sys.argv[2]:
        options.setdefault("global_keyprefix", sys.argv[2])
    return Celery(broker=sys.argv[1], broker_transport_options=options)
app = connect()
def take(**counts):
    channel = app.connection().channel()
    for queue, count in counts.items():
        for _ in range(count):
            assert channel.basic_get(queue)
    os._exit(0)
`

func TestOnRedis(t *testing.T) {
	for _, python := range queuetest.Pythons(t) {
		t.Run(python.Name, func(t *testing.T) { testOnRedis(t, python, "") })
		t.Run(python.Name+" with a prefix", func(t *testing.T) { testOnRedis(t, python, "{shop}:") })
	}
}

func testOnRedis(t *testing.T, python queuetest.Python, prefix string) {
	server := queuetest.StartRedis(t)
	run := func(script string) { python.Run(t, prelude+script, server.URL, prefix) }
	at := demand.Server{URL: server.URL}
	session, changed := demandtest.Open(t, Source{Server: at, Queues: []string{"celery", "gpu"}, GlobalKeyPrefix: prefix})
	demandtest.WantNote(t, session, `does not know ["celery" "gpu"]`)

	run(`
for priority in range(10):
    app.send_task("work", priority=priority)
app.send_task("work", queue="other")
app.send_task("work", queue=Queue("gpu", Exchange("media"), "video"), exchange="media", routing_key="video")
connect(sep=":", priority_steps=list(range(10))).send_task("work", priority=7)
connect(global_keyprefix="neighbour:").send_task("work")`)
	changed()
	demandtest.Want(t, session, autoscale.Demand{Queued: 12})
	run("take(celery=2, gpu=1, other=1)")
	demandtest.Want(t, session, autoscale.Demand{Queued: 9, Held: 3})
	demandtest.Want(t, Source{Server: at, GlobalKeyPrefix: prefix}, autoscale.Demand{Queued: 9, Held: 2})

	server.Do("FLUSHDB")
	if n := server.Commands(func() { demandtest.Want(t, session, autoscale.Demand{}) }); n != 2 {
		t.Errorf("a reading of no work took %d commands, want 2", n)
	}
	run("for _ in range(1010): app.send_task('work', countdown=3600)\ntake(celery=1010)")
	demandtest.Want(t, session, autoscale.Demand{Held: 1})

	server.Do("FLUSHDB")
	server.Do("HSET", prefix+"unacked", "tag", "{}")
	demandtest.WantUnknown(t, session, "not a Celery message")
	server.Do("FLUSHDB")
	server.Do("SET", prefix+"gpu", "text")
	demandtest.WantUnknown(t, session, `LLEN "`+prefix+`gpu": WRONGTYPE`)
}

func TestAForgottenPrefixIsPointedOut(t *testing.T) {
	server := queuetest.StartRedis(t)
	queuetest.Pythons(t)[0].Run(t, prelude+`app.send_task("work")`, server.URL, "shop:")
	server.Do("EVAL", "for i = 1, ARGV[1] do redis.call('SET', i, '') end", 0, 5*keysPerSearch)
	source := Source{Server: demand.Server{URL: server.URL}}
	session, _ := demandtest.Open(t, source)
	for range 10 { // enough to look at every key
		demandtest.WantNote(t, session, `does not know ["celery"]`)
	}
	if d := demandtest.WantNote(t, session, `under the prefixes ["shop:"], so set global_keyprefix`); d.Queued != 0 {
		t.Errorf("%d tasks were counted that may be another application's", d.Queued)
	}

	server.Do("ACL", "SETUSER", "default", "-scan")
	demandtest.Want(t, source, autoscale.Demand{Note: noteUndeclared([]string{"celery"})})
}

func TestOnRabbitMQ(t *testing.T) {
	url := "amqp://guest@" + queuetest.StartRabbitMQ(t) + "//"
	session, _ := demandtest.Open(t, Source{Server: demand.Server{URL: url}, Queues: []string{"gpu", "celery"}})
	for i, python := range queuetest.Pythons(t) {
		python.Run(t, prelude+`
app.conf.update(task_queue_max_priority=9, broker_transport_options={"confirm_publish": True})
for priority in range(3): app.send_task("work", priority=priority)`, url, "")
		if d := demandtest.WantNote(t, session, `does not know ["gpu"]`); d.Queued != 3*(i+1) {
			t.Errorf("queued = %d, want %d", d.Queued, 3*(i+1))
		}
	}
}
