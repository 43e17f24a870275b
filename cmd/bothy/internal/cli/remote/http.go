package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"example.com/bothy/server/base/fault"
)

const (
	httpTimeout   = 30 * time.Second
	maxReplyBytes = 64 << 10
)

// Poster posts JSON to one URL. It follows no redirect, and its errors name only the host, because the
// rest may be a secret.
type Poster struct {
	url    *url.URL
	client *http.Client
}

// Reply is the response to a post.
type Reply struct {
	Status     int
	Body       []byte
	RetryAfter time.Duration
}

// OK reports whether the post was taken.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// NewPoster returns a poster that also trusts the certificates in caFile, unless that is empty.
func NewPoster(to *url.URL, caFile string) (*Poster, error) {
	trusted, err := roots(caFile)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}
	return &Poster{to, &http.Client{
		Transport: transport, Timeout: httpTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, err
}

// Post sends one request. If there is no answer, the error is [Transient] unless the certificate is at fault.
func (p *Poster) Post(ctx context.Context, header http.Header, body []byte) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url.String(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, p.translateError(ctx, err)
	}
	request.Header = header
	request.Header.Set("Content-Type", "application/json")
	response, err := p.client.Do(request)
	if err != nil {
		return Reply{}, p.translateError(ctx, err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)) // The status code alone is enough.
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	return Reply{response.StatusCode, answer, time.Duration(seconds) * time.Second}, nil
}

func (p *Poster) translateError(ctx context.Context, err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted(p.url.Host, err.Error())
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.New(fault.Unavailable, fmt.Sprintf("Cannot reach %s (%v).", p.url.Host, err))
}
