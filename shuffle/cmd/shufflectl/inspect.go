package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

const inspectUsage = `inspect [flags] PATH...

Sums up each shuffle, with a histogram of its partitions' sizes and the largest of them.
From a sample of the data, it names their most frequent keys and estimates the size of each column.`

// A summary describes one shuffle, for people and as JSON.
type summary struct {
	Shuffle int      `json:"shuffle"`
	Dirs    []string `json:"dirs"`
	index.Schema
	amounts
	Ratio          float64         `json:"ratio"`
	Outputs        []outputSummary `json:"outputs"`
	PartitionBytes []int64         `json:"partitionBytes"`
	FrequentKeys   []frequentKey   `json:"frequentKeys,omitempty"`
	Columns        []columnSize    `json:"columns,omitempty"`
	// Unread says why there are neither keys nor columns.
	Unread string `json:"unread,omitempty"`
}

type outputSummary struct {
	Map   int    `json:"map"`
	Index string `json:"index"`
	amounts
}

type amounts struct {
	Records  int64 `json:"records"`
	Bytes    int64 `json:"bytes"`
	RawBytes int64 `json:"rawBytes"`
}

// uncounted stands for the number of records in output of Spark's that does not hold rows.
const uncounted = -1

func (a *amounts) add(b amounts) {
	a.Bytes += b.Bytes
	a.RawBytes += b.RawBytes
	if a.Records == uncounted || b.Records == uncounted {
		a.Records = uncounted
	} else {
		a.Records += b.Records
	}
}

func inspect(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s := newSource(inspectUsage, stderr)
	defer s.close()
	asJSON := s.flags.Bool("json", false, "print JSON, for scripts")
	if err := s.open(ctx, args); err != nil {
		return err
	}
	if s.plain() {
		s.startProgress("reading")
	}
	summaries := []summary{}
	for _, g := range gather(s.outputs) {
		sum, err := s.summarize(ctx, g)
		if err != nil {
			return err
		}
		summaries = append(summaries, sum)
	}
	s.progress.Clear()
	if *asJSON {
		return cmp.Or(writeJSON(stdout, summaries), s.verdict())
	}
	out := bufio.NewWriter(stdout)
	for i, sum := range summaries {
		if i > 0 {
			say(out, "")
		}
		sum.print(out, cmp.Or(cli.Width(stdout), 80))
	}
	return cmp.Or(out.Flush(), s.verdict())
}

// summarize reports and leaves out the outputs that it cannot measure.
func (s *source) summarize(ctx context.Context, g *group) (summary, error) {
	sum := summary{Shuffle: g.shuffle, Dirs: g.homes, Schema: g.schema, Outputs: []outputSummary{}, PartitionBytes: make([]int64, g.schema.Partitions)}
	if s.plain() {
		sum.Compression = "spark " + string(s.sparkCodec)
	}
	var sound []*output
	for _, id := range slices.Sorted(maps.Keys(g.outputs)) {
		o := g.outputs[id]
		own, err := s.measure(ctx, o)
		if ctx.Err() != nil {
			return sum, ctx.Err()
		} else if err != nil {
			s.fault(err)
			continue
		}
		sound = append(sound, o)
		sum.add(own)
		sum.Outputs = append(sum.Outputs, outputSummary{id, o.files.paths[index.IndexSuffix], own})
		err = o.Each(func(segment index.Segment) error {
			sum.PartitionBytes[segment.Partition] += segment.Length
			return nil
		})
		if err != nil {
			return sum, err
		}
	}
	sum.Ratio = float64(sum.RawBytes) / float64(max(sum.Bytes, 1))
	if s.plain() || sum.Bytes == 0 {
		return sum, nil
	}
	if err := s.sample(ctx, sound, &sum); err != nil && ctx.Err() == nil {
		s.fault(err)
	}
	return sum, ctx.Err()
}

// sample adds to a summary what only the data tells, if that can be decoded.
func (s *source) sample(ctx context.Context, outputs []*output, sum *summary) (err error) {
	if _, err := s.format(outputs[0]); err != nil {
		sum.Unread = "they are compressed in a way that only their own program can read"
		if errors.Is(err, shuffle.ErrKey) {
			sum.Unread = "they are encrypted; give their key with -key-file"
		}
		return nil
	}
	if sum.Columns, err = s.columnSizes(ctx, outputs, sum); err != nil {
		return err
	}
	sum.FrequentKeys, err = s.frequentKeys(ctx, outputs, sum)
	return err
}

// measure checks an output's index and returns its totals. Spark's index has none, so its data is read.
func (s *source) measure(ctx context.Context, o *output) (amounts, error) {
	own := amounts{o.Records, o.Bytes, o.RawBytes}
	if !o.Plain {
		return own, o.Each(func(index.Segment) error { return nil })
	}
	r, err := s.newReader(ctx, o)
	if err != nil {
		return own, err
	}
	defer r.close()
	header := len(r.format.Layout.AppendHeader(nil, 0, 0))
	err = o.Each(func(segment index.Segment) error {
		return r.records(segment, func(row, _ []byte) error {
			own.add(amounts{Records: 1, RawBytes: int64(header + len(row))})
			return nil
		})
	})
	if errors.Is(err, shuffle.ErrCorrupt) { // or written by another serializer, as an RDD's shuffle is
		own.Records, own.RawBytes = uncounted, 0
		err = o.Each(func(segment index.Segment) error {
			size, err := r.rawSize(segment)
			own.RawBytes += size
			return err
		})
	}
	return own, err
}

func writeJSON(w io.Writer, summaries []summary) error {
	text, err := json.Marshal(map[string][]summary{"shuffles": summaries})
	if err != nil {
		return err
	}
	visible := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		visible = appendVisible(visible, r)
	}
	_, err = w.Write(append(visible, '\n'))
	return err
}
