// Command bench times a bothy binary through each of its interfaces, beside pgbench on the same database,
// and prints the figures as Markdown. docs/performance.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

// bench is one run.
type bench struct {
	ctx    context.Context
	binary string
	dir    string
	// only selects figures by name, and span is how long one sample of a rate lasts.
	only   *regexp.Regexp
	span   time.Duration
	rounds int
	seed   uint64

	receiver *receiver
	// nodes holds the server on an empty database and, unless that is switched off, one on a full one.
	nodes []*node
}

func main() {
	log.SetFlags(log.Ltime)
	if settings, bare := os.LookupEnv(bareVariable); bare {
		serveBare(settings)
	}
	b := &bench{}
	flag.StringVar(&b.binary, "bothy", "bin/bothy", "the `binary` to time")
	flag.DurationVar(&b.span, "span", time.Second, "how long one sample lasts")
	flag.IntVar(&b.rounds, "rounds", 3, "how many samples a figure is the median of")
	flag.Uint64Var(&b.seed, "seed", rand.Uint64(), "the seed of the inputs")
	only := flag.String("only", "", "take only the figures that match this `pattern`")
	messages := flag.Int("messages", 5_000_000, "how many messages the full database has; 0 leaves it out")
	flag.Parse()

	if err := b.run(*only, *messages); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(only string, messages int) (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case aborted:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx, b.only, b.dir = ctx, must(regexp.Compile("(?i)"+only)), must(os.MkdirTemp("", "bothy-bench"))
	defer os.RemoveAll(b.dir)
	b.install()
	b.receiver = newReceiver(b.dir)
	defer b.receiver.close()

	sizes := []int{0}
	if messages > 0 {
		sizes = append(sizes, messages)
	}
	for _, size := range sizes {
		n := b.newNode(size)
		defer n.stop()
		n.start()
		n.furnish()
		n.fill()
		b.nodes = append(b.nodes, n)
	}
	fmt.Printf("Seed %d, %d cores, %s, PostgreSQL %s. Each figure is the median of %d samples.\n",
		b.seed, runtime.NumCPU(), runtime.Version(), b.nodes[0].postgresVersion(), b.rounds)

	b.footprint()
	b.posts()
	b.kinds()
	b.reads()
	b.streams()
	b.deliveries()
	b.interference()
	b.stalls()
	return nil
}

// install copies the binary. Straight from the linker it lies in the page cache in large pieces, which the kernel
// maps whole and counts as resident.
func (b *bench) install() {
	installed := filepath.Join(b.dir, "bothy")
	check(exec.Command("cp", b.binary, installed).Run())
	b.binary = installed
}

// aborted ends the run. A figure from a run in which anything failed would be worthless, so there is
// nothing else to do with an error.
type aborted struct{ error }

func check(err error) {
	if err != nil {
		panic(aborted{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
