/* Embeds the flame graph's script and styles as NUL-terminated strings. */
.macro embed symbol, path
	.section .rodata
	.global \symbol
\symbol:
	.incbin "\path"
	.byte 0
.endm

embed flamegraph_script, user/output/flamegraph.js
embed flamegraph_styles, user/output/flamegraph.css

.section .note.GNU-stack, "", %progbits
