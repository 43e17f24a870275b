package servertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// J is a JSON object in a request.
type J = map[string]any

// Client calls the REST API as one principal.
type Client struct {
	Node *Node
	// ID is the principal, where it is known.
	ID, Token string
}

// Answer is what a request got.
type Answer struct {
	Status int
	Header http.Header
	Body   string

	t       testing.TB
	request string
}

// Anonymous returns a client without a token.
func (n *Node) Anonymous() *Client { return &Client{Node: n} }

// Owner returns the first start's owner, who is stepped up from the first call until the clock moves.
func (n *Node) Owner() *Client { return n.owner() }

// SignIn returns a client with a new session.
func (n *Node) SignIn(handle, password string) *Client {
	n.T.Helper()
	session := n.Anonymous().Post("/sessions", J{"handle": handle, "password": password}).Want(http.StatusCreated)
	return &Client{Node: n, ID: session.Text("user.id"), Token: session.Text("token")}
}

// Get sends a GET. See [Client.Do].
func (c *Client) Get(path string, header ...string) Answer {
	c.Node.T.Helper()
	return c.Do(http.MethodGet, path, nil, header...)
}

// Post sends a POST. See [Client.Do].
func (c *Client) Post(path string, body any, header ...string) Answer {
	c.Node.T.Helper()
	return c.Do(http.MethodPost, path, body, header...)
}

// Do sends a request to a path under /api/v1, or to a whole URL. A body that is a string or bytes goes
// as it is, and any other as JSON. header holds names and values in turn. The test fails unless the
// answer [Conforms].
func (c *Client) Do(method, path string, body any, header ...string) Answer {
	t := c.Node.T
	t.Helper()
	if strings.HasPrefix(path, "/") {
		path = "http://" + c.Node.Addrs.HTTP + "/api/v1" + path
	}
	request, err := http.NewRequestWithContext(t.Context(), method, path, bytes.NewReader(encode(t, body)))
	if err != nil {
		t.Fatal(err)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	name := method + " " + anyToken.ReplaceAllString(request.URL.Path, "{token}")
	if err := Conforms(method, request.URL.Path, response.StatusCode, response.Header, content); err != nil {
		t.Errorf("%s: the answer %d departs from the OpenAPI document: %v: %s", name, response.StatusCode, err, content)
	}
	return Answer{response.StatusCode, response.Header, string(content), t, name}
}

var anyToken = regexp.MustCompile(`bothy_[a-z]{3}_\w+`)

func encode(t testing.TB, body any) []byte {
	switch b := body.(type) {
	case nil:
		return nil
	case string:
		return []byte(b)
	case []byte:
		return b
	}
	content, err := json.Marshal(body)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Want ends the test unless the answer has this status.
func (a Answer) Want(status int) Answer {
	a.t.Helper()
	if a.Status != status {
		a.t.Fatalf("%s: got %d, want %d: %s", a.request, a.Status, status, a.Body)
	}
	return a
}

// Has fails the test unless the answer has these values. pairs holds gjson paths and values in turn.
func (a Answer) Has(pairs ...string) Answer {
	a.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := a.Text(pairs[i]); got != pairs[i+1] {
			a.t.Errorf("%s: %s is %q, want %q: %s", a.request, pairs[i], got, pairs[i+1], a.Body)
		}
	}
	return a
}

// Get returns the value at a gjson path, such as "items.0.id" or "items.#".
func (a Answer) Get(path string) gjson.Result { return gjson.Get(a.Body, path) }

// Text returns the value at a gjson path as text, which is empty if there is none.
func (a Answer) Text(path string) string { return a.Get(path).String() }
