#include "textflag.h"

// func clone(flags uintptr, stack *byte, pid *atomic.Int32, c *child) int
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-40
	MOVD    flags+0(FP), R3
	MOVD    stack+8(FP), R4
	MOVD    pid+16(FP), R5
	MOVD    c+24(FP), R14
	MOVD    R4, R15
	MOVD    $0, R6
	MOVD    $0, R7
	SYSCALL $120 // clone

	// An error comes as a positive number, with the summary overflow bit set.
	BVC cloned
	NEG R3, R3

cloned:
	CMP  R3, $0
	BEQ  child
	MOVD R3, ret+32(FP)
	RET

child:
	MOVD R14, 32(R15) // where a callee on the new stack finds its argument
	CALL ·runChild(SB)
	UNDEF
