package main

import (
	"os"
	"strings"
)

var peerNames = []string{"Spark", "KEDA", "Knative", "Dask", "Ray"}

// policies is simulated: the default policy, polled each second, against each peer's.
func policies() []row {
	folder := os.Getenv("BELLOWS_TRACES")
	unseen := measure("go", "run", "./bench/policies", "-only", "unseen", "-tune", folder).needing(traces)
	random := measure("go", "run", "./bench/policies", "-only", "random,bursts")
	pushed := measure("go", "run", "./bench/policies", "-only", "real", "-interval", "0", folder).needing(traces)
	var rows []row
	add := func(r results, work, name string, t target) {
		rows = append(rows, row{work, "", r.get(name, ""), baseline{}, t})
	}
	for _, name := range peerNames {
		peer, mean := strings.ToLower(name), target{}
		if name == "Spark" {
			mean = atMost(0.55)
		}
		add(unseen, "Simulated cost on five unseen traces, over that of the defaults of "+name, "unseen_wait_cost_1_mean_vs_"+peer, mean)
		add(unseen, "The same, cells lost of 15", "unseen_wait_cost_1_lost_to_"+peer, atMost(0))
		add(unseen, "The same, over "+name+" tuned in hindsight", "unseen_wait_cost_1_mean_vs_tuned_"+peer, target{})
		add(random, "The same, over its defaults on random loads", "random_mean_vs_"+peer, target{})
		add(random, "The same, on short bursts in small pools", "bursts_mean_vs_"+peer, target{})
	}
	add(random, "Simulated cells lost to Spark, of 360 random ones", "random_lost_to_spark", atMost(5))
	add(pushed, "Simulated launches over Spark's: conv trace, 5 s start-up, demand pushed", "conv_launches_vs_spark_startup_5s", under(3))
	return rows
}

func dask() []row {
	r := goBench("./bench/peers", "Dask", "1x", "-tags", "integration").needing("dask on the PATH")
	var rows []row
	for _, run := range []struct {
		startup string
		ratio   float64
	}{{"1s", 0.85}, {"15s", 0.6}} {
		name := "Dask/" + run.startup
		rows = append(rows,
			row{
				"Waiting plus idle time on real Dask, start-up " + run.startup, "s", r.get(name, "bellows-cost-s"),
				baseline{"Dask adaptive", r.get(name, "dask-cost-s")}, within(run.ratio),
			},
			prediction(r, name, "bellows", "bellows"), prediction(r, name, "dask", "Dask adaptive"))
	}
	return rows
}

func keda() []row {
	r := goBench("./bench/peers", "KEDA", "1x", "-tags", "integration").needing("$KEDA_BIN")
	compare := func(work, unit, metric, pool, name string, t target) row {
		return row{work, unit, r.get("KEDA", "bellows-"+metric), baseline{name, r.get("KEDA", pool+"-"+metric)}, t}
	}
	rows := []row{prediction(r, "KEDA", "bellows", "bellows on Kubernetes")}
	for _, p := range []struct {
		pool, name  string
		start, cost target
	}{
		{"keda", "KEDA's defaults", quicker(10), within(0.5)},
		{"tuned", "KEDA, 1 s poll and long grace", target{}, within(0.5)},
		{"eager", "KEDA, also with no window", target{}, target{}},
	} {
		rows = append(rows,
			compare("Four jobs at an empty pool on Kubernetes, until all have started", "s", "fourth-start-s", p.pool, p.name, p.start),
			compare("Jobs cut off", "", "cut-off", p.pool, p.name, atMost(0)),
			compare("Waiting plus idle GPU time", "s", "cost-s", p.pool, p.name, p.cost),
			prediction(r, "KEDA", p.pool, p.name))
	}
	return rows
}

func prediction(r results, benchmark, pool, name string) row {
	return row{"Error of `simulate` in the cost of " + name, "%", r.get(benchmark, pool+"-error-%"), baseline{}, atMost(15)}
}
