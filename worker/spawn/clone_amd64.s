#include "go_asm.h"
#include "textflag.h"

// func clone(flags uintptr, stack *byte, pid *atomic.Int32, c *child) int
TEXT ·clone(SB), NOSPLIT|NOFRAME, $0-40
	MOVQ flags+0(FP), DI
	MOVQ stack+8(FP), SI
	MOVQ pid+16(FP), DX
	MOVQ c+24(FP), R12
	XORL R10, R10
	XORL R8, R8
	MOVL $56, AX // clone
	SYSCALL
	TESTQ AX, AX
	JEQ  child
	MOVQ AX, ret+32(FP)
	RET

child:
#ifdef const_callDirectly
	MOVQ R12, AX
	MOVQ ·childEntry(SB), DX
	MOVQ (DX), BX
	CALL BX
#else
	MOVQ R12, (SI) // the top of the new stack
	CALL ·runChild(SB)
#endif
	UNDEF
