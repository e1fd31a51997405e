package mesos

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	protobufType   = "application/x-protobuf"
	streamIDHeader = "Mesos-Stream-Id"

	dialTimeout = 5 * time.Second
	// answerTimeout bounds the wait for the reply to a call, and for the first event of a stream.
	answerTimeout = 30 * time.Second
	// idleConnections is more than the calls that a scheduler makes at once.
	idleConnections = 32
)

var errNoAnswer = fmt.Errorf("no answer in %v", answerTimeout)

func newTransport(config *tls.Config) *http.Transport {
	dialer := &net.Dialer{
		Timeout: dialTimeout,
		// A host that is switched off is noticed long before its heartbeats are missed.
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4},
	}
	return &http.Transport{
		DialContext:         dialer.DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: dialTimeout,
		DisableCompression:  true,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     30 * time.Second,
	}
}

// newHeader returns the headers of a call. Mesos answers in JSON whenever that
// is acceptable at all, so only protobuf is named.
func newHeader(authorization string) http.Header {
	header := http.Header{"Content-Type": {protobufType}, "Accept": {protobufType}, "User-Agent": {"bellows"}}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	return header
}

type marshaler interface {
	Marshal() ([]byte, error)
}

// An endpoint is a URL that takes calls. It never follows a redirect.
type endpoint struct {
	transport *http.Transport
	url       *url.URL
	header    http.Header // shared by all requests, so never changed
}

func (e endpoint) request(call marshaler) (*http.Request, error) {
	body, err := call.Marshal()
	if err != nil {
		return nil, fmt.Errorf("encoding the call: %w", err)
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return &http.Request{
		Method:        http.MethodPost,
		URL:           e.url,
		Header:        e.header,
		ContentLength: int64(len(body)),
		Body:          io.NopCloser(bytes.NewReader(body)),
		GetBody:       open, // lets the transport replace a kept connection that turns out to be closed
	}, nil
}

func (e endpoint) post(ctx context.Context, call marshaler) (*http.Response, error) {
	req, err := e.request(call)
	if err != nil {
		return nil, err
	}
	resp, err := e.transport.RoundTrip(req.WithContext(ctx))
	return resp, explainHandshake(err)
}

// send makes a call that has no result. It gives up when ctx or lifetime ends.
func (e endpoint) send(ctx, lifetime context.Context, call marshaler) error {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errNoAnswer)
	defer cancel()
	defer context.AfterFunc(lifetime, cancel)()

	resp, err := e.post(ctx, call)
	if err != nil {
		return causeOr(lifetime, err)
	}
	return checkTaken(resp)
}

// checkTaken closes the answer to a call, and returns an error unless it is a yes.
func checkTaken(resp *http.Response) error {
	if resp.StatusCode != http.StatusAccepted && resp.StatusCode != http.StatusOK {
		return readStatusError(resp)
	}
	return resp.Body.Close()
}

// A redirect is a standby master's answer: where it believes the leader to be.
type redirect struct {
	location string
}

func (r *redirect) Error() string { return "redirected to " + r.location }

// subscribe sends a SUBSCRIBE and returns the stream that answers it.
func (e endpoint) subscribe(ctx context.Context, call marshaler) (*stream, error) {
	s := newStream(ctx)
	resp, err := e.post(s.ctx, call)
	if err == nil {
		err = checkSubscription(resp)
	}
	if err != nil {
		err = causeOr(s.ctx, err)
		s.close()
		return nil, err
	}
	s.attach(resp)
	return s, nil
}

// checkSubscription closes resp unless it is an event stream.
func checkSubscription(resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		if kind := resp.Header.Get("Content-Type"); kind != protobufType {
			return errors.Join(fmt.Errorf("the answer is %q, not a stream of Mesos events", kind), resp.Body.Close())
		}
		return nil
	}
	answer := readStatusError(resp)
	switch answer.code {
	case http.StatusTemporaryRedirect:
		return &redirect{location: resp.Header.Get("Location")}
	case http.StatusUnauthorized:
		return ErrUnauthorized
	case http.StatusBadRequest, http.StatusForbidden:
		return fmt.Errorf("%w: %w", ErrRefused, answer)
	}
	// Even 404 passes: a process that is starting has no routes yet.
	return answer
}

// causeOr returns the reason why ctx ended or, if it has not, err.
func causeOr(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}
