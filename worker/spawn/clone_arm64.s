#include "textflag.h"

// func clone(trap, a1, a2, a3 uintptr, stack *byte, c *child) int
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-56
	MOVD trap+0(FP), R8
	MOVD a1+8(FP), R0
	MOVD a2+16(FP), R1
	MOVD a3+24(FP), R2
	MOVD stack+32(FP), R20
	MOVD c+40(FP), R19
	MOVD ZR, R3
	MOVD ZR, R4
	SVC
	CBZ  R0, child
	MOVD R0, ret+48(FP)
	RET

child:
	MOVD R19, 8(R20) // where a callee on the new stack finds its argument
	CALL ·runChild(SB)
	UNDEF
