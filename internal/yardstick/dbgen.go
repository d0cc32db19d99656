package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/pingcap/go-tpc/tpch/dbgen"
)

// tableSeparator stands between lineitem's text and orders' in the cached file.
var tableSeparator = []byte{0}

// loadTPCH returns the tables that the flags ask for. Their text is generated once, and kept in the user's cache.
var loadTPCH = sync.OnceValues(func() (*tpch, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(cache, "sortshuffle", "tpch-1.txt")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := generateTPCH(path); err != nil {
			return nil, err
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines, orders, _ := bytes.Cut(text, tableSeparator)
	return newTPCH(lines, orders, *seed, *scale), nil
})

// generateTPCH writes both tables at scale factor 1. The file appears only when it is whole.
func generateTPCH(path string) error {
	stdout := os.Stdout
	os.Stdout = os.Stderr // dbgen prints its progress
	defer func() { os.Stdout = stdout }()

	var text textLoader
	dbgen.InitDbGen(1)
	if err := dbgen.DbGen(map[dbgen.Table]dbgen.Loader{dbgen.TLine: &text}, []dbgen.Table{dbgen.TLine}); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", slices.Concat(text.lines, tableSeparator, text.orders), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// A textLoader is a dbgen.Loader that formats each order and its lines.
type textLoader struct{ lines, orders []byte }

func (text *textLoader) Flush() error { return nil }

func (text *textLoader) Load(item any) error {
	day := func(date string) int64 {
		t, _ := time.Parse(time.DateOnly, date)
		return t.Unix() / (24 * 60 * 60)
	}
	o := item.(*dbgen.Order)
	text.orders = fmt.Appendf(text.orders, "%d|%d|%c|%d|%d|%s|%s|%d|%s\n",
		o.OKey, o.CustKey, o.Status, o.TotalPrice, day(o.Date), o.OrderPriority, o.Clerk, o.ShipPriority, o.Comment)
	for _, l := range o.Lines {
		text.lines = fmt.Appendf(text.lines, "%d|%d|%d|%d|%d|%d|%d|%d|%c|%c|%d|%d|%d|%s|%s|%s\n",
			l.OKey, l.PartKey, l.SuppKey, l.LCnt, 100*l.Quantity, l.EPrice, l.Discount, l.Tax, l.RFlag, l.LStatus,
			day(l.SDate), day(l.CDate), day(l.RDate), l.ShipInstruct, l.ShipMode, l.Comment)
	}
	return nil
}
