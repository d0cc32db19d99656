package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSizeTakesDecimalAndBinaryUnits(t *testing.T) {
	for text, want := range map[string]Size{"4096": 4096, "64MiB": 64 << 20, "64m": 64 << 20, "5GB": 5e9, "1.5 KiB": 1536, "1e3": 1000} {
		var got Size
		require.NoError(t, got.Set(text))
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "MiB", "0", "-1MiB", "5XB", "NaN", "Inf", "99999999TiB"} {
		assert.Error(t, new(Size).Set(text), text)
	}
}

func TestSizeIsRoundedForPeople(t *testing.T) {
	assert.Equal(t, "[1023 B 1.5 KiB 1.0 MiB 8.0 EiB]", fmt.Sprint([]Size{1023, 1536, MiB - 1, 1<<63 - 1}))
}

func TestEscapeLeavesOnlyVisibleText(t *testing.T) {
	assert.Equal(t, `é "a" \x1b[2J\n\xff\u009b\u202e`, Escape("é \"a\" \x1b[2J\n\xff\u009b\u202e"))
}

func TestFlagsMayFollowArguments(t *testing.T) {
	flags := NewFlags("", io.Discard)
	size := flags.Size("size", 1, "")
	others, err := flags.Parse([]string{"a", "-size", "2KiB", "b", "--", "-size", "-c"})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "-size", "-c"}, others)
	assert.Equal(t, 2*KiB, *size)
}

func TestStatusTellsHowACommandEnded(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx    context.Context
		arg    string
		err    error
		status int
		stderr string
	}{
		{t.Context(), "x", nil, 0, ""},
		{t.Context(), "-h", nil, 0, "Usage: tool\n\n"},
		{t.Context(), "-x", nil, 2, "flag provided but not defined: -x\nUsage: tool\n\n"},
		{t.Context(), "x", errors.New("no \x1b"), 1, "tool: no \\x1b\n"},
		{t.Context(), "x", syscall.EPIPE, 141, ""},
		{cancelled, "x", context.Canceled, 130, "tool: interrupted\n"},
	} {
		var stderr strings.Builder
		status := Command(func(_ context.Context, args []string, _, stderr io.Writer) error {
			_, err := NewFlags("tool", stderr).Parse(args)
			return errors.Join(err, c.err)
		}).status(c.ctx, "tool", []string{c.arg}, io.Discard, &stderr)
		assert.Equal(t, c.status, status)
		assert.Equal(t, c.stderr, stderr.String())
	}
}

func TestProgressFitsItsTerminalAndErasesItself(t *testing.T) {
	var screen strings.Builder
	p := &Progress{w: &screen, width: 23}
	p.Start("work", 10)
	p.due = time.Time{}
	p.Add(5)
	p.Clear()
	assert.Equal(t, "\rwork [=====     ]  50%\r"+strings.Repeat(" ", 22)+"\r", screen.String())
}
