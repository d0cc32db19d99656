// Package pipeline sorts, groups and joins Go values that may be far larger than memory, in a line each.
//
// A [Dataset] is a plan. Sources such as [FromSlice] and [Lines] begin one, steps such as [Map], [SortBy] and [Join]
// extend it, and [Each], [EachPart] or [Collect] runs it within a [shuffle.Manager]'s budget. There is nothing to tune.
//
// # One answer
//
// The items and their order depend on the input alone, and never on the budget, the cores or timing. Items with equal keys
// meet in the order of the input. Outside [SortBy] and [SortFunc], keys come in an order that is fixed but has no meaning.
//
// # Types
//
// A step that sorts, groups or joins stores its items and keys as [codec.Struct] does. A type that this cannot encode
// is refused before any work, unless [Using] gives it a serializer.
//
// Keys are compared by content. Times are equal if they are the same instant, and so are 0 and -0, all NaNs, and
// a nil and an empty slice. Nil pointers and the nulls of database/sql sort first, and equal one another, in a join too.
// A key comes back as it was first written.
//
// # Your functions
//
// A step's functions are called from several goroutines at once, and a key's function may be called more than once for an item.
// An emit function is for the goroutine that got it, until the function that got it returns. An error or a panic ends the run,
// which then returns an error with the step's name.
package pipeline
