package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http/httputil"
	"strconv"
)

// httpConn is as little of an HTTP/1.1 client as will do. It shares the cores with the server, as pgbench
// does with PostgreSQL, and net/http would take as much of them as the server itself.
type httpConn struct {
	io.ReadWriteCloser
	in       *bufio.Reader
	out      []byte
	received bytes.Buffer
}

func dialHTTP(addr string) *httpConn { return newHTTPConn(dialPolled(addr)) }

func newHTTPConn(conn io.ReadWriteCloser) *httpConn {
	return &httpConn{ReadWriteCloser: conn, in: bufio.NewReader(conn)}
}

func (c *httpConn) post(h hook, r *request) error {
	if h.thread != "" {
		c.out, r.headers = fmt.Appendf(c.out[:0], "POST /api/v1/threads/%s/messages", h.thread), bearer(h.token)
	} else {
		c.out = fmt.Appendf(c.out[:0], "POST /api/v1/hooks/%s/%s", h.id, h.token)
	}
	c.out = fmt.Appendf(c.out, " HTTP/1.1\r\nHost: bothy\r\nContent-Type: application/json\r\nContent-Length: %d\r\n", len(r.body))
	return c.exchange(r.headers, r.body)
}

func (c *httpConn) get(path string, headers ...header) error {
	c.out = fmt.Appendf(c.out[:0], "GET %s HTTP/1.1\r\nHost: bothy\r\n", path)
	return c.exchange(headers, nil)
}

func (c *httpConn) watch(token string) error {
	c.out = append(c.out[:0], "GET /api/v1/events/stream HTTP/1.1\r\nHost: bothy\r\n"...)
	status, err := c.send(bearer(token), nil)
	if err == nil && !isSuccess(status) {
		return fmt.Errorf("refused: %s", status)
	}
	return err
}

// nextBatch passes over the headers and the sizes of chunks: a small batch is one chunk, and ends with an empty line.
func (c *httpConn) nextBatch() (events int, err error) {
	for {
		line, err := c.in.ReadSlice('\n')
		if err != nil || len(line) == 1 {
			return events, err
		}
		if bytes.HasPrefix(line, []byte("data: ")) {
			events++
		}
	}
}

// send writes a request and returns the status line of its answer.
func (c *httpConn) send(headers []header, body []byte) (status []byte, err error) {
	for _, h := range headers {
		c.out = fmt.Appendf(c.out, "%s: %s\r\n", h.name, h.value)
	}
	c.out = append(append(c.out, "\r\n"...), body...)
	if _, err := c.Write(c.out); err != nil {
		return nil, err
	}
	return c.in.ReadSlice('\n')
}

func isSuccess(status []byte) bool { return bytes.HasPrefix(status, []byte("HTTP/1.1 2")) }

func (c *httpConn) exchange(headers []header, body []byte) error {
	status, err := c.send(headers, body)
	if err != nil {
		return err
	}
	succeeded := isSuccess(status)
	if err := readRest(c.in, &c.received); err != nil {
		return err
	}
	if !succeeded {
		return fmt.Errorf("refused: %.500s", c.received.Bytes())
	}
	return nil
}

// readRest reads the headers and the body of a request or an answer that Go has written.
func readRest(in *bufio.Reader, body *bytes.Buffer) error {
	length, chunked := 0, false
	for {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return err
		}
		if line = bytes.TrimSpace(line); len(line) == 0 {
			break
		}
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.Atoi(string(value))
		}
		chunked = chunked || string(line) == "Transfer-Encoding: chunked"
	}
	body.Reset()
	if !chunked {
		_, err := io.CopyN(body, in, int64(length))
		return err
	}
	if _, err := body.ReadFrom(httputil.NewChunkedReader(in)); err != nil {
		return err
	}
	_, err := in.Discard(len("\r\n"))
	return err
}
