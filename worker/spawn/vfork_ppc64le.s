#include "textflag.h"

// func vfork(flags uintptr, pid *atomic.Int32) int
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-24
	MOVD    flags+0(FP), R3
	MOVD    $0, R4
	MOVD    pid+8(FP), R5
	MOVD    $0, R6
	MOVD    $0, R7
	SYSCALL $120 // clone

	// An error comes as a positive number, with the summary overflow bit set.
	BVC done
	NEG R3, R3

done:
	MOVD R3, ret+16(FP)
	RET
