package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/bellows/bellows/cluster"
	mesosdriver "github.com/bellows/bellows/cluster/mesos"
	"github.com/bellows/bellows/cmd/bellows/internal/config"
	"github.com/bellows/bellows/cmd/bellows/internal/server"
	"github.com/bellows/bellows/executor/devices"
	"github.com/bellows/bellows/framework"
	"github.com/bellows/bellows/framework/spec"
	"github.com/bellows/bellows/framework/status"
	"github.com/bellows/bellows/framework/store"
	"github.com/bellows/bellows/internal/peer"
	"github.com/bellows/bellows/mesos"
)

// A scheduler is a framework with all that a process puts around it: its
// state, its API and, for "master: local", its cluster.
type scheduler struct {
	settings settings
	config   *config.Config
	secrets  config.Secrets
	log      *slog.Logger

	driver    cluster.Driver // nil for a real Mesos
	state     store.Store
	server    *server.Server
	host      *host // nil with a real master
	framework *framework.Framework

	reloading sync.Mutex
}

// prepareScheduler does the steps of a start that take nothing and change nothing. "bellows check" does them too.
func prepareScheduler(ctx context.Context, c *config.Config, log *slog.Logger) (_ *scheduler, err error) {
	s := &scheduler{config: c, log: log}
	if s.secrets, err = c.ReadSecrets(); err != nil {
		return nil, usageError(err)
	}
	if s.driver, err = c.Driver(); err != nil {
		return nil, err
	}
	if c.IsLocal() {
		s.host = &host{log: log, configured: c.Local, ledger: devices.Ledger(c.Framework().Executor.Ledger)}
		err = s.host.survey(ctx, c.Framework().Pools)
	}
	return s, err
}

// openScheduler does every step that can fail early, before anything is launched.
func openScheduler(ctx context.Context, settings settings, log *slog.Logger) (_ *scheduler, err error) {
	c, err := settings.load()
	if err != nil {
		return nil, err
	}
	s, err := prepareScheduler(ctx, c, log)
	if err != nil {
		return nil, err
	}
	s.settings = settings
	secrets := s.secrets
	defer func() {
		if err != nil {
			s.close()
		}
	}()

	// Open the state first: for a second scheduler, "the state is locked" says more than "the port is in use".
	if s.state, err = openState(ctx, secrets.State); err != nil {
		return nil, err
	}
	secrets.API.Logger = log
	if settings.file != "" {
		secrets.API.Reload = s.reload
	}
	if ledger := devices.Ledger(c.Framework().Executor.Ledger); c.IsLocal() {
		secrets.API.Host = func() (devices.Ledger, []devices.Device) { return s.host.turns.Devices() }
	} else if onLoopback(c.Master) {
		secrets.API.Host = func() (devices.Ledger, []devices.Device) { return ledger, nil }
	}
	if s.server, err = server.Listen(secrets.API); err != nil {
		return nil, fmt.Errorf("cannot serve the API: %w\nFor another address, set listen or --listen", err)
	}
	secrets.Master.Logger = log
	var recovered string
	if c.IsLocal() {
		if err := s.host.start(ctx, placeOf(c)); err != nil {
			return nil, err
		}
		secrets.Master = mesos.Options{Master: s.host.cluster.URL(), Logger: log}
		recovered = s.host.cluster.RecoveredFramework()
	}
	tuneCollector(c.Framework())
	url := cmp.Or(c.PublicURL(), s.server.URL())
	if s.host != nil {
		driver, err := mesosdriver.New(secrets.Master, url)
		if err != nil {
			return nil, err
		}
		s.driver = localDriver{driver, s.host.cluster.URL()}
	}
	s.framework, err = framework.New(s.specOf(c), framework.Options{
		Cluster:     s.driver,
		Master:      secrets.Master,
		Store:       s.state,
		FrameworkID: recovered,
		URL:         url,
		Logger:      log,
	})
	if err != nil {
		return nil, usageError(err)
	}
	if !config.IsZooKeeper(c.State) { // a standby leaves the addresses to its leader
		if err := s.framework.Listen(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// specOf is c's framework, with what is known of the local host.
func (s *scheduler) specOf(c *config.Config) spec.Framework {
	f := c.Framework()
	if s.host != nil {
		f.OnlyHost = s.host.size()
		s.host.markUnfit(f.Pools)
	}
	return f
}

// onLoopback reports whether a master is on this host, as "bellows cluster" is.
func onLoopback(master string) bool {
	host, _, _ := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(master, "http://"), "/"))
	return peer.IsLoopback(host)
}

// openState fails if another scheduler has locked the folder. With ZooKeeper, we would be its standby instead.
func openState(ctx context.Context, location string) (store.Store, error) {
	state, err := store.Open(location)
	if err != nil || config.IsZooKeeper(location) {
		return state, err
	}
	term, err := state.Lead(ctx, "")
	if err != nil {
		return nil, err
	}
	return state, term.Close()
}

func (s *scheduler) close() {
	if s.host != nil && s.host.cluster != nil {
		s.host.close()
	}
	if s.server != nil {
		s.server.Close()
	}
	if s.state != nil {
		s.state.Close()
	}
}

// run schedules and serves until ctx ends, a signal comes, or the framework is torn down.
func (s *scheduler) run(ctx context.Context, signals <-chan os.Signal) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	group.Go(func() error { defer stop(); return s.framework.Run(ctx) })
	group.Go(func() error { defer stop(); return s.server.Serve(ctx, s.framework) })
	if s.host != nil {
		group.Go(func() error { s.host.turns.Run(ctx, s.framework); return nil })
	}

	draining := false
	for ctx.Err() == nil {
		var received os.Signal
		select {
		case received = <-signals:
		case <-ctx.Done():
			continue
		}
		switch {
		case received == syscall.SIGHUP:
			group.Go(func() error { _ = s.reload(ctx); return nil }) // it logs its outcome
		case s.host == nil && draining:
			stop()
		case s.host == nil:
			s.log.Info("stopping; the workers keep running, and the next scheduler takes them over")
			draining = true
			s.logRequests()
			group.Go(func() error { defer stop(); _ = s.framework.StopServing(ctx); return nil }) // it fails only once we have stopped
			dropRepeatedSignals(ctx, signals)
		default:
			force := draining
			draining = true
			group.Go(func() error { defer stop(); s.drain(ctx, force); return nil })
			dropRepeatedSignals(ctx, signals)
		}
	}
	err := group.Wait()
	if errors.Is(err, mesos.ErrRemoved) {
		reset := "--state " + config.Redact(s.config.State)
		if s.settings.file != "" {
			reset = "-c " + s.settings.file
		}
		return fmt.Errorf("%w\nIts workers are gone. To register as a new framework, run \"bellows reset %s\" and start again", err, reset)
	}
	return err
}

// logRequests says what a stop waits for.
func (s *scheduler) logRequests() {
	for _, p := range s.framework.Summary().Pools {
		if t := p.Serve; t != nil && t.Waiting+t.Open > 0 {
			s.log.Info("answering the requests that were taken; a second Ctrl-C cuts them off", "pool", p.Name, "waiting", t.Waiting, "open", t.Open)
		}
	}
}

// drain ends the workers of a local cluster.
func (s *scheduler) drain(ctx context.Context, force bool) {
	if force {
		s.log.Warn("killing the workers")
	} else {
		s.log.Info("stopping once the workers have drained; a second Ctrl-C kills them")
		s.logRequests()
		for _, p := range s.framework.Summary().Pools {
			if p.Live > 0 && p.Evidence == string(spec.BusyUsage) {
				s.log.Info("with busy: usage, a worker is stopped as soon as it stops computing", "pool", p.Name)
			}
		}
		look := func(context.Context) status.Framework { return s.framework.Status() }
		defer reportDrain(ctx, look, func(progress string) { s.log.Info(progress) })()
	}
	if err := s.framework.Drain(ctx, force); err != nil && ctx.Err() == nil {
		s.log.Warn("could not drain", "error", err)
	}
}

// reload applies the file again, wholly or not at all.
func (s *scheduler) reload(ctx context.Context) (err error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	defer func() {
		if errors.Is(err, framework.ErrOutcomeUnknown) {
			s.log.Error("the reload may have been applied; repeat it to be sure", "error", err)
		} else if err != nil {
			s.log.Error("reload refused; nothing has changed", "error", err)
			err = fmt.Errorf("%w\nNothing has changed", err)
		}
	}()
	if s.settings.file == "" {
		return errors.New("this scheduler was started without a configuration file")
	}
	next, err := config.Load(s.settings.file, s.settings.flags...)
	if err != nil {
		return err
	}
	if err := s.config.CanBecome(next); err != nil {
		return err
	}
	secrets, err := next.ReadSecrets()
	if err != nil {
		return err
	}
	if !secrets.SameLogins(s.secrets) {
		return errors.New("a change to the API's token, or to the password of Mesos or ZooKeeper, needs a restart")
	}
	if s.host != nil {
		if err := s.host.admit(ctx, next.Framework().Pools); err != nil {
			return err
		}
	}
	if err = s.framework.Reload(ctx, s.specOf(next)); err == nil && s.host != nil {
		s.host.turns.SetLedger(devices.Ledger(next.Framework().Executor.Ledger))
	}
	return err
}

// tuneCollector trades some CPU for memory in a very large fleet, whose heap of
// several hundred MiB would otherwise double between collections.
func tuneCollector(config spec.Framework) {
	most := 0
	for _, pool := range config.Pools {
		most += pool.Max
	}
	if most >= 50_000 && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
