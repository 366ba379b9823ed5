#include "textflag.h"

// func clone(flags uintptr, stack *byte, pid *atomic.Int32, c *child) int
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-40
	MOVD flags+0(FP), R0
	MOVD stack+8(FP), R1
	MOVD pid+16(FP), R2
	MOVD c+24(FP), R19
	MOVD ZR, R3
	MOVD ZR, R4
	MOVD $220, R8 // clone
	SVC
	CBZ  R0, child
	MOVD R0, ret+32(FP)
	RET

child:
	MOVD R19, 8(R1) // where a callee on the new stack finds its argument
	CALL ·runChild(SB)
	UNDEF
