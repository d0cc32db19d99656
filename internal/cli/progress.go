package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const redrawEvery = 100 * time.Millisecond

// Progress is a bar on a terminal's last line. Anywhere else it shows nothing. It is safe for concurrent use.
type Progress struct {
	w     io.Writer
	width int

	mu          sync.Mutex
	label       string
	done, total int64
	due         time.Time
	drawn       bool
}

// NewProgress returns a bar that is yet to start.
func NewProgress(w io.Writer) *Progress { return &Progress{w: w, width: Width(w)} }

// Start begins a stage of total steps. A stage that ends quickly is never shown.
func (p *Progress) Start(label string, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.label, p.done, p.total, p.due = label, 0, total, time.Now().Add(redrawEvery)
}

// Add counts steps as done.
func (p *Progress) Add(steps int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done += steps; p.width > 0 && p.total > 0 && time.Now().After(p.due) {
		p.due, p.drawn = time.Now().Add(redrawEvery), true
		fmt.Fprint(p.w, "\r", p.line())
	}
}

// line leaves the last column free, since some terminals wrap when it is filled.
func (p *Progress) line() string {
	part := min(float64(p.done)/float64(p.total), 1)
	room := min(max(p.width-len(p.label)-len(" [] 100% "), 0), 40)
	line := fmt.Sprintf("%s [%-*s] %3d%%", p.label, room, strings.Repeat("=", int(part*float64(room))), int(100*part))
	return fmt.Sprintf("%-*.*s", p.width-1, p.width-1, line)
}

// Clear erases the bar, so that other text can take its line. A later Add draws it again.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn {
		fmt.Fprintf(p.w, "\r%*s\r", p.width-1, "")
		p.drawn = false
	}
}
