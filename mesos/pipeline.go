package mesos

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// callsPerWrite is how many requests of a pipeline are written together.
	callsPerWrite = 64
	// writesAhead limits the groups that are unanswered. A master reads all
	// that arrives, so any more would only make its other callers wait.
	writesAhead = 2
)

// pipeline sends calls on a connection of their own without waiting for each answer, as Mesos's
// own library does and net/http cannot. It returns those that were not acted on: all if there
// is a proxy, and the rest if the peer says that it will read no more.
func (e endpoint) pipeline(ctx context.Context, calls []marshaler) (left []marshaler, err error) {
	if e.proxied() {
		return calls, nil
	}
	conn, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	groups := make(chan []*http.Request, writesAhead)
	defer close(groups)
	writing.Go(func() { writeGroups(conn, groups) })

	answers, sent := bufio.NewReader(conn), 0
	for answered := range calls {
		_ = conn.SetDeadline(time.Now().Add(answerTimeout)) // if it fails, so does the read
		for sent < len(calls) && sent-answered <= (writesAhead-1)*callsPerWrite {
			group := make([]*http.Request, min(callsPerWrite, len(calls)-sent))
			for i := range group {
				if group[i], err = e.request(calls[sent+i]); err != nil {
					return nil, err
				}
			}
			groups <- group
			sent += len(group)
		}
		resp, err := http.ReadResponse(answers, nil)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, errNoAnswer
		} else if err != nil {
			return nil, err
		}
		if err := checkTaken(resp); err != nil || resp.Close {
			return calls[answered+1:], err
		}
	}
	return nil, nil
}

// writeGroups leaves a failure for the reader to notice, since an answer may yet explain it.
func writeGroups(conn io.Writer, groups <-chan []*http.Request) {
	w := bufio.NewWriterSize(conn, 64<<10)
	for group := range groups {
		for _, req := range group {
			_ = req.Write(w)
		}
		_ = w.Flush()
	}
}

func (e endpoint) proxied() bool {
	if e.transport.Proxy == nil {
		return false
	}
	proxy, err := e.transport.Proxy(&http.Request{URL: e.url})
	return proxy != nil || err != nil
}

// dial connects as the transport would.
func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	conn, err := e.transport.DialContext(ctx, "tcp", net.JoinHostPort(e.url.Hostname(), cmp.Or(e.url.Port(), e.url.Scheme)))
	if err != nil || e.url.Scheme != "https" {
		return conn, err
	}
	config := cmp.Or(e.transport.TLSClientConfig.Clone(), new(tls.Config))
	config.ServerName = cmp.Or(config.ServerName, e.url.Hostname())
	secure := tls.Client(conn, config)
	ctx, cancel := context.WithTimeout(ctx, e.transport.TLSHandshakeTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}
