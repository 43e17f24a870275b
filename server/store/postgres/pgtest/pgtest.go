// Package pgtest gives each test a PostgreSQL database of its own.
//
// A test binary has one embedded cluster, started at the first request. It runs without fsync, since
// it is thrown away; to test or measure durability, use package embedded itself.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/bothy/migrations"
	"example.com/bothy/server/store/postgres/embedded"
)

const migratedTemplate = "migrated"

// shared is the cluster of this test binary. It is nil outside Main.
var shared *cluster

type cluster struct {
	dir            string
	server         *embedded.Server
	start, migrate func() error
	databases      atomic.Int64
}

// Main runs the tests and then removes the cluster. Call it from TestMain, which passes the result
// of the tests on by itself.
func Main(m *testing.M) {
	c := &cluster{}
	c.start = sync.OnceValue(c.startServer)
	c.migrate = sync.OnceValue(c.makeTemplate)
	shared = c
	m.Run()
	var err error
	if c.server != nil {
		err = c.server.Stop()
	}
	if err := errors.Join(err, os.RemoveAll(c.dir)); err != nil {
		log.Fatalf("pgtest: %v", err)
	}
}

// URL returns a new database with every migration applied. It is dropped when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	c := started(t)
	if err := c.migrate(); err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	return c.clone(t, migratedTemplate)
}

// EmptyURL is like [URL] without the migrations.
func EmptyURL(t testing.TB) string {
	t.Helper()
	return started(t).clone(t, "template0")
}

func started(t testing.TB) *cluster {
	t.Helper()
	if shared == nil {
		t.Fatal("pgtest: add func TestMain(m *testing.M) { pgtest.Main(m) } to this package")
	}
	if err := shared.start(); err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	return shared
}

func (c *cluster) startServer() (err error) {
	if c.dir, err = os.MkdirTemp("", "bothy-pgtest-"); err != nil {
		return err
	}
	c.server, err = embedded.Start(context.Background(), embedded.Options{
		DataDir:  c.dir,
		Settings: map[string]string{"fsync": "off", "full_page_writes": "off", "max_connections": "600"},
	})
	return err
}

func (c *cluster) makeTemplate() error {
	if err := c.exec("CREATE DATABASE " + migratedTemplate); err != nil {
		return err
	}
	return migrations.Apply(context.Background(), c.url(migratedTemplate))
}

func (c *cluster) clone(t testing.TB, template string) string {
	t.Helper()
	database := fmt.Sprintf("test_%d", c.databases.Add(1))
	if err := c.exec("CREATE DATABASE " + database + " TEMPLATE " + template + " STRATEGY FILE_COPY"); err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	t.Cleanup(func() {
		if err := c.exec("DROP DATABASE IF EXISTS " + database + " WITH (FORCE)"); err != nil {
			t.Errorf("pgtest: %v", err)
		}
	})
	return c.url(database)
}

func (c *cluster) exec(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, c.server.URL())
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

func (c *cluster) url(database string) string {
	u, _ := url.Parse(c.server.URL())
	u.Path = "/" + database
	return u.String()
}
