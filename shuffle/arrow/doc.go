// Package arrow shuffles Apache Arrow's record batches, for a query engine's exchange operator.
//
// [Register] takes a schema and says how rows are partitioned. Each map task writes batches to a [Writer] and commits it,
// and each reduce task reads batches of a chosen size from a [Reader]. The rows stay in columns all the way,
// within the manager's budget and with all the promises of package shuffle.
//
// It takes nulls, booleans, integers, floats, decimals, dates, times, durations, intervals, strings and binaries of every
// width and their views, and dictionaries, lists, maps, structs and extensions of those. Register refuses unions,
// list views, run-end encoding and ordered dictionaries.
package arrow
