package main

import (
	"fmt"
	"log"
	"math"
	"slices"
	"strconv"
)

// figure is one row of a table.
type figure struct {
	name string
	// over is the figure that this one is a ratio of, if any.
	over *figure
	// atLeast is the goal for that ratio, and under the goal for the value itself.
	atLeast, under float64
	// fullOnly says that the figure makes no sense on an empty database.
	fullOnly bool
	sample   func(*node) float64

	// samples holds what was measured on each node, by round, and bases what over gave just before.
	samples, bases [2][]float64
}

// round samples each figure once. The two sides of a ratio are sampled back to back, so that they meet the
// same state of the machine.
func (n *node) round(column int, figures []*figure) {
	var previous *figure
	var value float64
	for _, f := range figures {
		if check(n.ctx.Err()); f.fullOnly && n.messages == 0 {
			continue
		}
		if f.over != nil {
			if f.over != previous {
				value = f.over.sample(n)
			}
			f.bases[column] = append(f.bases[column], value)
		}
		previous, value = f, f.sample(n)
		f.samples[column] = append(f.samples[column], value)
	}
}

// keptWhenFull is the goal for a rate on the full database, over the same on the empty one.
const keptWhenFull = 0.8

// rates takes and prints figures of which more is better.
func (b *bench) rates(title string, figures ...*figure) { b.table(title, keptWhenFull, figures) }

// costs takes and prints figures of which less is better.
func (b *bench) costs(title string, figures ...*figure) { b.table(title, 0, figures) }

func (b *bench) table(title string, whenFull float64, figures []*figure) {
	wanted := map[*figure]bool{}
	for _, f := range figures {
		if b.only.MatchString(title+": "+f.name) && (!f.fullOnly || len(b.nodes) > 1) {
			wanted[f], wanted[f.over] = true, true
		}
	}
	if figures = slices.DeleteFunc(figures, func(f *figure) bool { return !wanted[f] }); len(figures) == 0 {
		return
	}
	log.Print(title)
	for range b.rounds {
		for i, n := range b.nodes {
			n.round(i, figures)
		}
	}

	fmt.Printf("\n| %s | Empty | Ratio | Full | Ratio | Goal | Full / empty |\n|---|--:|--:|--:|--:|--:|--:|\n", title)
	for _, f := range figures {
		fmt.Printf("| %s |", f.name)
		for i, samples := range f.samples {
			fmt.Printf(" %s | %s |", valueOf(samples, f.under), ratioOf(samples, f.bases[i], f.atLeast))
		}
		fmt.Printf(" %s | %s |\n", f.goal(), ratioOf(f.samples[1], f.samples[0], whenFull))
	}
}

func (f *figure) goal() string {
	switch {
	case f.atLeast > 0:
		return fmt.Sprint(f.atLeast)
	case f.under > 0:
		return fmt.Sprint("under ", f.under)
	}
	return ""
}

func valueOf(samples []float64, under float64) string {
	if len(samples) == 0 {
		return ""
	}
	value, digits := quantile(samples, 0.5), 0
	if value < 100 {
		digits = 1
	}
	return marked(strconv.FormatFloat(value, 'f', digits, 64), under > 0 && value >= under)
}

// ratioOf returns the median of the ratios of each round.
func ratioOf(samples, base []float64, atLeast float64) string {
	if len(samples) == 0 || len(base) == 0 {
		return ""
	}
	ratios := make([]float64, len(samples))
	for i := range samples {
		ratios[i] = samples[i] / base[i]
	}
	ratio := quantile(ratios, 0.5)
	return marked(fmt.Sprintf("%.2f", ratio), ratio < atLeast)
}

// marked sets a figure that misses its goal in bold.
func marked(text string, missed bool) string {
	if missed {
		return "**" + text + "**"
	}
	return text
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}
