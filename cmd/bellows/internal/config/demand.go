package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bellows/bellows/autoscale/demand"
	"github.com/bellows/bellows/autoscale/demand/celery"
	"github.com/bellows/bellows/autoscale/demand/dask"
	"github.com/bellows/bellows/autoscale/demand/prometheus"
	"github.com/bellows/bellows/autoscale/demand/rabbitmq"
	"github.com/bellows/bellows/autoscale/demand/redis"
	"github.com/bellows/bellows/autoscale/demand/rq"
	"github.com/bellows/bellows/autoscale/demand/spark"
	"github.com/bellows/bellows/framework/spec"
)

// A source has the settings of every kind of demand source, of which a pool uses at most one.
type source struct {
	// kind is the key that was written, or "" for pushed demand.
	kind       string
	command    demand.Command
	env        map[string]string
	prometheus prometheus.Source
	tokenFile  string
	dask       dask.Source
	spark      spark.Source
	queue      queue
}

var (
	queueKinds  = []string{"redis", "rq", "celery", "rabbitmq"}
	sourceKinds = append([]string{"command", "prometheus", "dask", "spark"}, queueKinds...)
)

func (p *pool) demand() setting {
	src, q, polled := &p.source, &p.source.queue, p.source.kind != ""
	s := section(
		key{"command", command(&src.command.Args)},
		key{"dir", text(&src.command.Dir)},
		key{"env", environment(&src.env)},
		key{"prometheus", section(
			key{"url", webURL(&src.prometheus.URL)},
			key{"query", text(&src.prometheus.Query)},
			key{"running_query", text(&src.prometheus.RunningQuery)},
			key{"token_file", text(&src.tokenFile)},
		)},
		key{"dask", shortSection(key{"url", webURL(&src.dask.URL)})},
		key{"spark", shortSection(
			key{"master", checked(&src.spark.Master, parseWebURLs)},
			key{"drivers", listOf(&src.spark.Drivers, webURL)},
		)},
		src.queueKey("redis", redisSchemes, key{"list", text(&q.name)}, key{"stream", text(&q.stream)}, key{"group", text(&q.group)}),
		src.queueKey("rq", redisSchemes, key{"queues", listOf(&q.names, queueName)}),
		src.queueKey("celery", slices.Concat(redisSchemes, amqpSchemes),
			key{"queues", listOf(&q.names, queueName)}, key{"global_keyprefix", text(&q.keyPrefix)}),
		src.queueKey("rabbitmq", amqpSchemes, key{"queue", text(&q.name)}),
		key{"interval", shownIf(polled, duration(&p.Demand.Interval))},
		key{"timeout", shownIf(polled, duration(&p.Demand.Timeout))},
		key{"ttl", duration(&p.Demand.TTL)},
		key{"fallback", optional(&p.Demand.Fallback, whole)},
	)
	return setting{show: s.show, read: func(v value) {
		s.read(v)
		src.choose(v)
	}}
}

// choose finds which source was written, and whether it is complete.
func (s *source) choose(v value) {
	for _, e := range v.entries {
		switch {
		case !slices.Contains(sourceKinds, e.key):
		case s.kind != "":
			v.member(e).fail("a pool has one demand source, and this one already has %s", s.kind)
		default:
			s.kind = e.key
		}
	}
	for _, e := range v.entries {
		if (e.key == "dir" || e.key == "env") && s.kind != "command" {
			v.member(e).fail("has no effect without demand.command")
		}
	}
	required := map[string][]string{"prometheus": {"url", "query"}, "dask": {"url"}, "spark": {"master"}}
	if slices.Contains(queueKinds, s.kind) {
		required[s.kind] = []string{"url"}
		s.queue.complete(s.kind, func(key, problem string) { v.decoder.fail(v.path+"."+s.kind+"."+key, "%s", problem) })
	}
	for _, name := range required[s.kind] {
		if written := v.get(s.kind); written.kind != scalar && written.kind != list && written.get(name) == nil {
			v.decoder.fail(v.path+"."+s.kind+"."+name, "is required")
		}
	}
}

func (s *source) build() demand.Source {
	switch q := s.queue; s.kind {
	case "command":
		command := s.command
		for _, name := range slices.Sorted(maps.Keys(s.env)) {
			command.Env = append(command.Env, name+"="+s.env[name])
		}
		return command
	case "prometheus":
		return s.prometheus
	case "dask":
		return s.dask
	case "spark":
		return s.spark
	case "redis":
		return redis.Source{Server: q.server, List: q.name, Stream: q.stream, Group: q.group}
	case "rq":
		return rq.Source{Server: q.server, Queues: q.names}
	case "celery":
		return celery.Source{Server: q.server, Queues: q.names, GlobalKeyPrefix: q.keyPrefix}
	case "rabbitmq":
		return rabbitmq.Source{Server: q.server, Queue: q.name}
	}
	return nil
}

// validateBusy refuses a busy signal that can never come, since no worker would ever be stopped.
func (c *Config) validateBusy(fail failFunc) {
	for i, p := range c.pools {
		switch s, path := p.source, fmt.Sprintf("pools[%d].busy", i); {
		case p.Evidence() == spec.BusyRedis && strings.HasPrefix(s.queue.server.URL, "unix:"):
			fail(path, "redis needs a redis:// or rediss:// URL, since connections over a Unix socket cannot be told apart")
		case p.Evidence() != spec.BusyDemand:
		case s.kind == "prometheus" && s.prometheus.RunningQuery == "":
			fail(path, "demand needs demand.prometheus.running_query, or no worker could be shown to be idle")
		case s.kind == "redis" && s.queue.stream == "":
			fail(path, `a Redis list does not show what is running; for a worker that blocks on a pop, write "busy: redis"`)
		case s.kind == "rabbitmq":
			fail(path, "RabbitMQ does not show what is running; choose stop.graceful, or lock or usage")
		}
	}
}

func webURL(p *string) setting { return checked(p, parseWebURL) }

// parseWebURL reads an HTTP address. Without a scheme, http is meant.
func parseWebURL(address string) (string, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "":
		return "", errors.New("is not a URL; write it like http://host:8080")
	case u.Scheme == "spark":
		return "", errors.New("must be the master's web address, such as http://host:8080, not its spark:// one")
	case u.Scheme == "tcp":
		return "", errors.New("must be the dashboard's address, such as http://host:8787, not the scheduler's tcp:// one")
	case u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New("must start with http:// or https://")
	}
	return address, nil
}

// parseWebURLs reads addresses with commas between them.
func parseWebURLs(text string) (_ string, err error) {
	addresses := strings.Split(text, ",")
	for i, address := range addresses {
		if addresses[i], err = parseWebURL(strings.TrimSpace(address)); err != nil {
			return "", err
		}
	}
	return strings.Join(addresses, ","), nil
}
