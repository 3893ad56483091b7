package hottier

import (
	"syscall"
	"unsafe"
)

// preferHugePages asks for memory that is read at random to be mapped in large pages, which saves a miss of the
// processor's address cache at each read. It is only advice, and so its failure is no error.
func preferHugePages[T any](memory []T) {
	const hugePage = 2 << 20
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)*int(unsafe.Sizeof(*new(T))))
	if skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(bytes))) % hugePage); len(bytes) >= skip+hugePage {
		_ = syscall.Madvise(bytes[skip:][:(len(bytes)-skip)&^(hugePage-1)], syscall.MADV_HUGEPAGE)
	}
}
