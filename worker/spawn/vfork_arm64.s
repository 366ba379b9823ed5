#include "textflag.h"

// func vfork(flags uintptr, pid *atomic.Int32) int
TEXT ·vfork(SB), NOSPLIT|NOFRAME, $0-24
	MOVD flags+0(FP), R0
	MOVD ZR, R1
	MOVD pid+8(FP), R2
	MOVD ZR, R3
	MOVD ZR, R4
	MOVD $220, R8 // clone
	SVC
	MOVD R0, ret+16(FP)
	RET
