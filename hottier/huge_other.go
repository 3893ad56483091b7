//go:build !linux

package hottier

func preferHugePages[T any]([]T) {}
