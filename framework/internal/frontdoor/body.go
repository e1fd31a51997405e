package frontdoor

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

const (
	// What is read of a body before it has a worker is kept in memory up to maxInMemory, and the rest in a file.
	maxInMemory = 16 << 10
	// maxSpooled bounds all those files together.
	maxSpooled = 4 << 30
)

var errSpoolFull = errors.New("too many large requests are waiting")

// A body is a request's, whose start can be read more than once.
type body struct {
	source io.Reader
	client *client
	// ended says that source has been read to its end.
	ended atomic.Bool
	// err is why more cannot be kept. What could not go in the file is then in overflow.
	err error

	head, overflow []byte
	file           *os.File
	inFile         int64
	spooled        *atomic.Int64
}

func (b *body) open(r *http.Request, spooled *atomic.Int64) {
	b.source, b.client, b.spooled = r.Body, clientOf(r), spooled
	b.setEnded(r.ContentLength == 0)
}

func (b *body) setEnded(ended bool) {
	b.client.owesBody.Store(!ended)
	b.ended.Store(ended)
}

// Read reads on from the client. After the end it leaves the server's reader alone, which may then be closed.
func (b *body) Read(p []byte) (int, error) {
	if b.ended.Load() {
		return 0, io.EOF
	}
	n, err := b.source.Read(p)
	b.setEnded(errors.Is(err, io.EOF))
	return n, err
}

// Write keeps what has been read. Even if it fails, nothing is lost.
func (b *body) Write(p []byte) (int, error) {
	inMemory := min(len(p), maxInMemory-len(b.head))
	b.head = append(b.head, p[:inMemory]...)
	if rest := p[inMemory:]; len(rest) > 0 {
		if b.err == nil {
			b.err = b.spool(rest)
		}
		if b.err != nil {
			b.overflow = append(b.overflow, rest...)
		}
	}
	return len(p), b.err
}

func (b *body) spool(p []byte) (err error) {
	if b.spooled.Load() >= maxSpooled {
		return errSpoolFull
	}
	if b.file == nil {
		if b.file, err = os.CreateTemp("", "bellows-request-"); err != nil {
			return err
		}
		if err := os.Remove(b.file.Name()); err != nil {
			return err
		}
	}
	if _, err := b.file.Write(p); err != nil {
		return err
	}
	b.inFile += int64(len(p))
	b.spooled.Add(int64(len(p)))
	return nil
}

// kept reads what has been kept so far.
func (b *body) kept() io.Reader {
	return io.MultiReader(bytes.NewReader(b.head), io.NewSectionReader(b.file, 0, b.inFile), bytes.NewReader(b.overflow))
}

// peek reads from the start, and keeps what it reads.
func (b *body) peek() io.Reader { return io.MultiReader(b.kept(), io.TeeReader(b, b)) }

// readAhead keeps as much as it can. If the client has gone, its request's context says so.
func (b *body) readAhead() {
	if b.err == nil {
		_, _ = io.Copy(io.Discard, io.TeeReader(b, b))
	}
}

// replay reads from the start for the last time, unless it is not read at all.
func (b *body) replay() io.ReadCloser {
	switch {
	case len(b.head) == 0:
		return io.NopCloser(b)
	case b.ended.Load() && b.inFile == 0 && b.overflow == nil:
		return io.NopCloser(bytes.NewReader(b.head)) // which the Transport sends in one write with the header
	}
	return io.NopCloser(io.MultiReader(b.kept(), b))
}

// closeUnlessRead keeps the rest of an unread body from being taken for the next request.
func (b *body) closeUnlessRead(answer http.Header) {
	if !b.ended.Load() {
		answer.Set("Connection", "close")
	}
}

func (b *body) discard() {
	if b.file != nil {
		b.file.Close()
		b.spooled.Add(-b.inFile)
	}
}
