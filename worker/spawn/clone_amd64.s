#include "go_asm.h"
#include "textflag.h"

// func clone(trap, a1, a2, a3 uintptr, stack *byte, c *child) int
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-56
	MOVQ trap+0(FP), AX
	MOVQ a1+8(FP), DI
	MOVQ a2+16(FP), SI
	MOVQ a3+24(FP), DX
	MOVQ stack+32(FP), R13
	MOVQ c+40(FP), R12
	XORL R10, R10
	XORL R8, R8
	SYSCALL
	TESTQ AX, AX
	JEQ  child
	MOVQ AX, ret+48(FP)
	RET

child:
#ifdef const_callDirectly
	MOVQ R12, AX
	MOVQ ·childEntry(SB), DX
	MOVQ (DX), BX
	CALL BX
#else
	MOVQ R12, (R13) // the top of the new stack
	CALL ·runChild(SB)
#endif
	UNDEF
