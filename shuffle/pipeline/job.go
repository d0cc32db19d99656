package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"runtime"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A fingerprint stands for a step and all that it depends on, the same in each process.
type fingerprint = [16]byte

// fingerprint knows a function by the place where it is written, and cannot see the variables that it uses.
func (r *run) fingerprint(s *step) fingerprint {
	if known, found := r.fingerprints[s]; found {
		return known
	}
	text := fmt.Appendf(nil, "%s %q %v %d", s.kind, r.names[s], s.items, r.limits[s])
	for _, f := range s.functions {
		if function := runtime.FuncForPC(f.Pointer()); function != nil {
			file, line := function.FileLine(f.Pointer())
			text = fmt.Appendf(text, " %s:%d", path.Base(file), line)
		}
	}
	if s.identify != nil {
		text = fmt.Appendf(text, " %q", s.identify(r))
	}
	for _, input := range s.inputs {
		text = fmt.Appendf(text, " %x", r.fingerprint(input))
	}
	r.fingerprints[s] = xxh3.Hash128(text).Bytes()
	return r.fingerprints[s]
}

// registerInJob takes the first free pair of IDs from the one that the stage's fingerprint gives. Stages that look alike
// then differ by their order: by their IDs while both are registered, and otherwise by the manager's count of an ID's uses.
func (st *stage[K, V, A]) registerInJob() (err error) {
	d := &st.dependency
	text := fmt.Appendf(nil, "%x %q %q %t %t", st.run.fingerprint(st.step), d.Key.Name(), d.Value.Name(), st.combines, d.Sorted || d.Compare != nil)
	hash := xxh3.Hash128(text)
	st.fingerprint = hash.Bytes()
	for id := firstID + int(hash.Lo%(math.MaxInt/8))*2; st.manifest == nil; id += 2 {
		st.manifest, err = shuffle.Register(st.run.manager, shuffle.Dependency[fingerprint, []index.Ref]{
			ID: id, Key: codec.Struct[fingerprint](), Value: codec.Struct[[]index.Ref](), Partitioner: partitioner.Hash[fingerprint](1),
		})
		if err != nil && !errors.Is(err, fault.ErrInUse) {
			return err
		}
	}
	return st.registerAs(st.manifest.ID()+1, usualPartitions) // which no other budget or machine changes
}

// resume reports whether an earlier process has left all of the stage's outputs, and takes them. Any that cannot be read are made again.
func (st *stage[K, V, A]) resume() (whole bool) {
	if st.manifest == nil {
		return false
	}
	status, err := st.manifest.Find(0)
	if err != nil {
		return false
	}
	err = st.manifest.Read(st.run.ctx, []shuffle.MapStatus{status}, 0, 1, func(of fingerprint, refs []index.Ref) (err error) {
		st.statuses, whole = make([]shuffle.MapStatus, len(refs)), of == st.fingerprint
		for i := 0; i < len(refs) && whole; i++ {
			st.statuses[i], err = st.shuffle.Find(refs[i].Map)
			whole = err == nil && st.statuses[i].Ref() == refs[i]
		}
		return err
	})
	return whole && err == nil
}

// discardStale makes way for an output, in a stage that an earlier process has begun.
func (o *outputs) discardStale(mapID int) error {
	if o.manifest == nil {
		return nil
	}
	return discard(o.shuffle, mapID)
}

// discardManifest makes way for a new one.
func (o *outputs) discardManifest() error {
	if o.manifest == nil {
		return nil
	}
	return discard(o.manifest, 0)
}

func discard(h registered, mapID int) error {
	status, err := h.Find(mapID)
	if index.Unsound(err) { // a commit replaces such an output
		return nil
	}
	if err != nil {
		return err
	}
	return h.Discard(status)
}

// noteWhole writes the manifest.
func (o *outputs) noteWhole(ctx context.Context) error {
	if o.manifest == nil {
		return nil
	}
	refs := make([]index.Ref, len(o.statuses))
	for i, status := range o.statuses {
		refs[i] = status.Ref()
	}
	w, err := o.manifest.NewWriter(ctx, 0)
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := w.Write(o.fingerprint, refs); err != nil {
		return err
	}
	_, err = w.Commit()
	return err
}

// resumable reports whether a restart could use the outputs, after a run that has failed so.
func (o *outputs) resumable(failure error) bool {
	if o.manifest == nil || o.shuffle == nil {
		return false
	}
	fetch, isFetch := errors.AsType[*shuffle.FetchError](failure)
	if isFetch && fetch.Status.Shuffle == o.shuffle.ID() && index.Unsound(fetch) {
		return false
	}
	_, err := o.manifest.Find(0)
	return !index.Unsound(err)
}
