// Package simd is the generated assembly behind package kernel, its only caller. Its functions check
// neither bounds nor the processor, and those that take groups of rows need at least one whole group.
package simd
