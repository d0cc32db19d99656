// Package shuffle moves key-value records from map tasks to reduce tasks, in a fixed amount of memory.
//
// A [Manager] owns the memory budget and the directories. [Register] turns a [Dependency], which says how
// records are encoded, partitioned, combined and ordered, into a [Handle]. Each map task takes a [Writer] from
// the handle and commits it, which leaves one data file and one index and returns a [MapStatus].
// Each reduce task passes all the statuses to the handle's Read, for its partitions.
// The handle's Run does all that for a program with no scheduler of its own,
// and package pipeline plans whole jobs of several shuffles.
// A query engine can shuffle its columns through [RegisterColumns], and share its memory through a [Pool].
//
// A read gives every record once, or an error. Records with equal keys arrive in map ID order and then in
// the order written. The budget, the compression and the timing change neither what is read nor its order.
package shuffle
