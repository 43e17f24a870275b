package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// receiver is an HTTPS server that takes deliveries, as lean as [httpConn]. Each path is one subscription.
type receiver struct {
	listener net.Listener
	caFile   string

	taken, inversions atomic.Int64
	// arrivals gets the time of each delivery to a path that starts with timedPath.
	arrivals chan time.Time

	mu   sync.Mutex
	last map[string]int64
}

const (
	timedPath   = "/timed/"
	hangingPath = "/hanging/"
	healthyPath = "/healthy/"
)

func newReceiver(dir string) *receiver {
	// Only its certificate is wanted, which is for the loopback addresses.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	r := &receiver{caFile: filepath.Join(dir, "ca.pem"), arrivals: make(chan time.Time, 1), last: map[string]int64{}}
	check(os.WriteFile(r.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	r.listener = must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates}))
	go func() {
		for conn, err := r.listener.Accept(); err == nil; conn, err = r.listener.Accept() {
			go r.serve(conn)
		}
	}()
	return r
}

func (r *receiver) addr() string { return r.listener.Addr().String() }

func (r *receiver) close() { _ = r.listener.Close() }

func (r *receiver) serve(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	var body bytes.Buffer
	for {
		line, err := in.ReadString('\n')
		if err != nil || readRest(in, &body) != nil {
			return
		}
		path := strings.TrimPrefix(line, "POST ")
		switch {
		case strings.HasPrefix(path, hangingPath):
			_, _ = io.Copy(io.Discard, in)
			return
		case strings.HasPrefix(path, timedPath):
			r.arrivals <- time.Now()
		}
		r.note(path, gjson.GetBytes(body.Bytes(), "seq").Int())
		if _, err := io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n"); err != nil {
			return
		}
	}
}

// note counts a delivery, unless it repeats one that timed out.
func (r *receiver) note(path string, seq int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch last := r.last[path]; {
	case seq < last:
		r.inversions.Add(1)
	case seq > last:
		r.last[path] = seq
		r.taken.Add(1)
	}
}
