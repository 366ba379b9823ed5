#include "textflag.h"

// func clone(trap, a1, a2, a3 uintptr, stack *byte, c *child) int
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-56
	MOVD    trap+0(FP), R9
	MOVD    a1+8(FP), R3
	MOVD    a2+16(FP), R4
	MOVD    a3+24(FP), R5
	MOVD    stack+32(FP), R15
	MOVD    c+40(FP), R14
	MOVD    $0, R6
	MOVD    $0, R7
	SYSCALL R9

	// An error comes as a positive number, with the summary overflow bit set.
	BVC cloned
	NEG R3, R3

cloned:
	CMP  R3, $0
	BEQ  child
	MOVD R3, ret+48(FP)
	RET

child:
	MOVD R14, 32(R15) // where a callee on the new stack finds its argument
	CALL ·runChild(SB)
	UNDEF
