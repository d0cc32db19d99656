package shuffle

import (
	"slices"
	"sort"
)

// useCounts holds a count for each shuffle ID, as runs of neighbouring IDs that have the same.
// So it does not grow in a manager that numbers its shuffles one after another. The zero value counts none.
type useCounts []useRun

// A useRun gives a count to the IDs from its first up to the next run's.
type useRun struct {
	first uint
	count int
}

// after returns the index of the first run that starts above an ID.
func (u useCounts) after(id uint) int {
	return sort.Search(len(u), func(i int) bool { return u[i].first > id })
}

func (u useCounts) at(id uint) int {
	if i := u.after(id); i > 0 {
		return u[i-1].count
	}
	return 0
}

func (u useCounts) of(id int) int { return u.at(uint(id)) }

func (u *useCounts) add(id int) {
	own := useRun{uint(id), u.of(id) + 1}
	rest := useRun{uint(id) + 1, u.at(uint(id) + 1)}
	start := sort.Search(len(*u), func(i int) bool { return (*u)[i].first >= own.first })
	*u = slices.Replace(*u, start, u.after(rest.first), own, rest)
	*u = slices.CompactFunc(*u, func(a, b useRun) bool { return a.count == b.count })
}
