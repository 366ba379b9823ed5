#include "textflag.h"

// func vfork(flags uintptr, pid *atomic.Int32) int
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-24
	MOVQ flags+0(FP), DI
	XORL SI, SI
	MOVQ pid+8(FP), DX
	XORL R10, R10
	XORL R8, R8
	MOVL $56, AX // clone

	// The child's calls overwrite the return address on the shared stack.
	POPQ R12
	SYSCALL
	PUSHQ R12

	MOVQ AX, ret+16(FP)
	RET
