package main

import (
	"io"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// roundTrip is how far away the database of a distant node is.
const roundTrip = time.Millisecond

// withDistant runs sample on a second node that reaches the database through a slow link, and has the settings in
// env. It is the only worker meanwhile.
func (n *node) withDistant(env []string, sample func(*node) float64) float64 {
	usual := n.env
	defer func() { n.env = usual; n.restart() }()
	n.env = append(slices.Clone(usual), "BOTHY_SERVER_ROLE=api")
	n.restart()

	database, link := must(pgconn.ParseConfig(n.databaseURL())), must(net.Listen("tcp", "127.0.0.1:0"))
	defer link.Close()
	go relay(link, database)
	through := url.URL{
		Scheme: "postgres", User: url.UserPassword(database.User, database.Password),
		Host: link.Addr().String(), Path: database.Database, RawQuery: "sslmode=disable",
	}

	distant := n.newNode(n.messages)
	distant.world, distant.token, distant.owner = n.world, n.token, n.owner
	distant.env = append(append(distant.env, env...), "BOTHY_DATABASE_URL="+through.String())
	defer distant.stop()
	distant.start()
	return sample(distant)
}

func relay(link net.Listener, database *pgconn.Config) {
	network, address := pgconn.NetworkAddress(database.Host, database.Port)
	for {
		near, err := link.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial(network, address)
		if err != nil {
			_ = near.Close()
			continue
		}
		pass := func(to io.Writer, from io.Reader) {
			_, _ = io.Copy(to, from)
			_, _ = near.Close(), far.Close()
		}
		go pass(delayed{far}, near)
		go pass(near, far)
	}
}

type delayed struct{ io.Writer }

func (d delayed) Write(p []byte) (int, error) {
	time.Sleep(roundTrip)
	return d.Writer.Write(p)
}
